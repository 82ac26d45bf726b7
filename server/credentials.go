package server

import (
	"crypto/tls"
	"encoding/pem"
	"slices"

	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/secretkey"
	"github.com/candor-batch/candor/internal/shared/textfile"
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
	text, err := textfile.Read(path)
	return []byte(text), err
}

func readKeyPair(certificateFile, keyFile string) (tls.Certificate, error) {
	certificate, err := readIfNamed(certificateFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readIfNamed(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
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
