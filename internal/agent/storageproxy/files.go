package storageproxy

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/candor-batch/candor/internal/shared/gateway"
)

// The files that gsutil needs. Neither holds a secret.
const (
	BotoFile        = gateway.BotoSuffix
	AuthoritiesFile = gateway.AuthoritiesSuffix
)

const botoTemplate = `[Credentials]
gs_json_host = %s
gs_json_port = %s

[Boto]
ca_certificates_file = %s

[GSUtil]
software_update_check_period = 0

# Without this, gsutil shows advice on logging in where the server has said why it refuses.
[Tests]
bypass_anonymous_access_warning = True
`

// WriteFiles fills a folder with the site's files, for anyone to read. Tasks see that folder at seenAt.
func (s *Site) WriteFiles(dir, seenAt string) error {
	host, port, _ := net.SplitHostPort(s.secure)
	boto := fmt.Sprintf(botoTemplate, host, port, gateway.BotoValue(seenAt+"/"+AuthoritiesFile))
	// gsutil trusts this one file for all hosts, and a job's own credentials take it to Google's.
	authorities := s.WithAuthority(publicAuthorities())
	return errors.Join(writePublic(dir, BotoFile, []byte(boto)), writePublic(dir, AuthoritiesFile, authorities), os.Chmod(dir, 0o755))
}

// WithAuthority adds the site's authority to others in PEM.
func (s *Site) WithAuthority(others []byte) []byte { return slices.Concat(s.authority.PEM(), others) }

func writePublic(dir, name string, content []byte) error {
	path := filepath.Join(dir, name)
	return errors.Join(os.WriteFile(path, content, 0o644), os.Chmod(path, 0o644)) // The umask must not close it.
}

// NodeAuthorities returns the file of authorities that WriteFiles includes, or "" if the node has none.
var NodeAuthorities = sync.OnceValue(func() string {
	for _, path := range slices.Concat([]string{os.Getenv("SSL_CERT_FILE")}, gateway.SystemBundles) {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			return path
		}
	}
	return ""
})

// publicAuthorities returns those that the node trusts, or Mozilla's if it has none, as a small image may.
func publicAuthorities() []byte {
	if text, err := os.ReadFile(NodeAuthorities()); err == nil {
		return text
	}
	var text bytes.Buffer
	for _, root := range gateway.MozillaRoots() {
		_ = pem.Encode(&text, &pem.Block{Type: "CERTIFICATE", Bytes: root}) // A buffer takes everything.
	}
	return text.Bytes()
}
