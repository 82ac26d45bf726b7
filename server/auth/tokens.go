package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"strings"
)

// NewToken makes a token or a node's credential.
func NewToken() string { return "cdr_" + strings.ToLower(rand.Text()) }

// Hash is all that is stored of a token. Tokens are random, so it need not be slow.
func Hash(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// Bearer is the token of an Authorization header.
func Bearer(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
