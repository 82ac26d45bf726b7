// Package vault keeps secrets in the database, sealed with a key that is not
// there. It is internal to Candor.
package vault

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"regexp"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/secretkey"
	"github.com/candor-batch/candor/store"
)

// MaxBytes is the size of the largest secret, as in Secret Manager.
const MaxBytes = 64 << 10

// Vault seals and opens secrets.
type Vault struct {
	store  *store.Store
	sealer cipher.AEAD
}

// New returns the vault of an installation.
func New(s *store.Store, key secretkey.Key) (*Vault, error) {
	block, err := aes.NewCipher(key.For("secrets"))
	if err != nil {
		return nil, err
	}
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	return &Vault{store: s, sealer: sealer}, err
}

var idPattern = regexp.MustCompile(`^[\w-]+$`)

// Set stores a value as a secret's next version.
func (v *Vault) Set(ctx context.Context, project, id string, value []byte) (model.Secret, error) {
	switch {
	case len(id) > 255 || !idPattern.MatchString(id):
		return model.Secret{}, model.InvalidArgument.Errorf("the secret's id %q must be 1 to 255 letters, digits, _ and -", id)
	case len(value) > MaxBytes:
		return model.Secret{}, model.InvalidArgument.Errorf("the secret has %d bytes, and the limit is %d", len(value), MaxBytes)
	}
	return v.store.AddSecretVersion(ctx, project, id, v.sealer.Seal(nil, nil, value, associatedData(project, id)))
}

// associatedData ties a sealed value to its row, so that it cannot be moved to another.
func associatedData(project, id string) []byte { return []byte(project + "/" + id) }

// Open reads projects/P/secrets/S/versions/V, where V is a number or "latest".
// A value that this key cannot open is a model.FailedPrecondition.
func (v *Vault) Open(ctx context.Context, name string) (value []byte, found bool, err error) {
	parts := strings.Split(name, "/")
	project, id := parts[1], parts[3]
	version, isVersion := parseVersion(parts[5])
	if !isVersion {
		return nil, false, nil
	}
	sealed, found, err := v.store.SealedSecret(ctx, project, id, version)
	if !found {
		return nil, false, err
	}
	value, err = v.sealer.Open([]byte{}, nil, sealed, associatedData(project, id))
	if err != nil {
		return nil, false, model.FailedPrecondition.Errorf("secret %s was sealed with another key than this server's; restore that key, or set the secret again", name)
	}
	return value, true, nil
}

// parseVersion returns 0 for "latest", which is how the store is asked for that.
func parseVersion(text string) (version int, ok bool) {
	if text == "latest" {
		return 0, true
	}
	number, err := strconv.ParseInt(text, 10, 32)
	return int(number), err == nil && number >= 1
}
