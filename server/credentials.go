package server

import (
	"encoding/pem"
	"os"
	"slices"

	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/secretkey"
)

// credentials are a server's secrets and the certificates that it trusts.
type credentials struct {
	adminToken string
	key        secretkey.Key
	// authority is the content of --ca-file.
	authority []byte
	// certificates are those of --ca-file and the server's own, in PEM. Peers and jobs trust them.
	certificates []byte
}

func readCredentials(c *Config) (*credentials, error) {
	adminToken, err := credential(c.DataDir, datadir.AdminToken, c.AdminToken)
	if err != nil {
		return nil, err
	}
	key, err := credential(c.DataDir, datadir.SecretKey, c.SecretKey)
	if err != nil {
		return nil, err
	}
	authority, err := readIfNamed(c.CAFile)
	if err != nil {
		return nil, err
	}
	own, err := readIfNamed(c.TLSCert)
	if err != nil {
		return nil, err
	}
	certificates := certificatesIn(slices.Concat(authority, []byte("\n"), own))
	return &credentials{adminToken: adminToken, key: secretkey.Key(key), authority: authority, certificates: certificates}, nil
}

func readIfNamed(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	return os.ReadFile(path)
}

// certificatesIn leaves out a private key that shares their file.
func certificatesIn(text []byte) []byte {
	var certificates []byte
	for {
		block, remainder := pem.Decode(text)
		if block == nil {
			return certificates
		}
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
		text = remainder
	}
}
