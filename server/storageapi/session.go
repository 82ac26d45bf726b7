package storageapi

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
)

// session is what the URI of a resumable upload stands for. The URI needs no token, so it holds
// the one that opened it, sealed. Each request is checked against that token's present rights.
type session struct {
	Upload string `json:"u"`
	Name   string `json:"n"`
	Token  string `json:"t"`
}

// sessionSealer turns sessions into the values of upload_id, and back. All servers have the same key.
type sessionSealer struct{ aead cipher.AEAD }

func newSessionSealer(key []byte) (sessionSealer, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return sessionSealer{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return sessionSealer{aead}, err
}

func (s sessionSealer) seal(bucket string, opened session) string {
	plain, _ := json.Marshal(opened) // plain data
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, plain, []byte(bucket)))
}

func (s sessionSealer) open(bucket, id string) (opened session, err error) {
	sealed, _ := base64.RawURLEncoding.DecodeString(id) // What is damaged does not open.
	plain, err := s.aead.Open(nil, nil, sealed, []byte(bucket))
	if err != nil {
		return session{}, refuse(notFound, "there is no such upload")
	}
	err = json.Unmarshal(plain, &opened)
	return opened, err
}
