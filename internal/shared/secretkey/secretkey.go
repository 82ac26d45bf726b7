// Package secretkey derives keys from an installation's secret key.
package secretkey

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
)

// Key is an installation's secret key. All of its servers share it.
type Key string

// For derives a key of 32 bytes for one purpose.
func (k Key) For(purpose string) []byte {
	derived, _ := hkdf.Key(sha256.New, []byte(k), nil, purpose, 32) // It fails only if asked for far more bytes.
	return derived
}

// Mark returns a fingerprint, which tells keys apart without revealing them.
func (k Key) Mark() string { return hex.EncodeToString(k.For("mark")[:8]) }
