// Package secretkey derives keys from an installation's secret key.
package secretkey

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
)

// Key is an installation's secret key. All of its servers have the same.
type Key string

// For derives 32 bytes for one purpose.
func (k Key) For(purpose string) []byte {
	derived, _ := hkdf.Key(sha256.New, []byte(k), nil, purpose, 32) // fails only for longer keys
	return derived
}

// Mark tells keys apart, and gives none away.
func (k Key) Mark() string { return hex.EncodeToString(k.For("mark")[:8]) }
