package console

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"time"

	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/store"
)

// passes are secrets that stand for a token. The token is sealed with the secret, of
// which only a hash is stored: any server can open it, and a copy of the database cannot.
type passes struct{ store *store.Store }

func sealer(secret string) cipher.AEAD {
	block, _ := aes.NewCipher(auth.Hash("key of " + secret)) // the key's size is right
	aead, _ := cipher.NewGCMWithRandomNonce(block)           // the block is AES
	return aead
}

func (p passes) issue(ctx context.Context, kind store.PassKind, token string, lifetime time.Duration) (secret string, err error) {
	secret = rand.Text()
	holder := auth.Hash(token)[:8]
	return secret, p.store.AddPass(ctx, kind, auth.Hash(secret), holder, sealer(secret).Seal(nil, nil, []byte(token), nil), lifetime)
}

// read finds a session's token.
func (p passes) read(ctx context.Context, secret string) (token string, found bool, err error) {
	sealed, err := p.store.Pass(ctx, store.SessionPass, auth.Hash(secret))
	if err != nil {
		return "", false, err
	}
	return unseal(secret, sealed)
}

// take finds a pass's token, and ends the pass.
func (p passes) take(ctx context.Context, kind store.PassKind, secret string) (token string, found bool, err error) {
	sealed, err := p.store.TakePass(ctx, kind, auth.Hash(secret))
	if err != nil {
		return "", false, err
	}
	return unseal(secret, sealed)
}

// unseal takes nil for a pass that the store does not have.
func unseal(secret string, sealed []byte) (token string, found bool, err error) {
	if sealed == nil {
		return "", false, nil
	}
	opened, err := sealer(secret).Open(nil, nil, sealed, nil)
	if err != nil {
		return "", false, err
	}
	return string(opened), true, nil
}
