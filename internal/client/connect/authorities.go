package connect

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"

	"github.com/candor-batch/candor/internal/shared/gateway"
)

// bundleVariables each name a file of PEM certificates that replaces the authorities of some clients.
var bundleVariables = []string{
	"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "HTTPLIB2_CA_CERTS",
	"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NODE_EXTRA_CA_CERTS", gcloudBundleVariable,
}

const gcloudBundleVariable = "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE"

// certificates is a list of certificates in DER form.
type certificates [][]byte

// setAuthorities adds the session's authority to what each kind of client trusts.
func (s *session) setAuthorities() error {
	usual, err := s.write("authorities.pem", append(s.usualAuthorities().pem(), s.authority.PEM()...))
	if err != nil {
		return err
	}
	for _, name := range bundleVariables {
		own := s.env.first(name)
		if own == "" {
			s.env.set(usual, name)
			continue
		}
		path, err := s.write(name+".pem", append(readCertificates(own).pem(), s.authority.PEM()...))
		if err != nil {
			return err
		}
		s.env.set(path, name)
	}
	return nil
}

// usualAuthorities are for the clients that the user has named none for. Clients fall back from
// one setting to another, so these are all that the user has named anywhere, and the system's.
func (s *session) usualAuthorities() certificates {
	all := systemAuthorities()
	for _, name := range append([]string{"SSL_CERT_DIR"}, bundleVariables...) {
		for _, path := range filepath.SplitList(s.env.first(name)) {
			all = append(all, readCertificates(path)...)
		}
	}
	return all.distinct()
}

func systemAuthorities() certificates {
	for _, path := range gateway.SystemBundles {
		if own := readCertificates(path); len(own) > 0 {
			return own
		}
	}
	// On a system without any, Python, Node and Java rely on their own copies of Mozilla's.
	return gateway.MozillaRoots()
}

// readCertificates reads a PEM file, or a folder of them. What cannot be read was not trusted before either.
func readCertificates(path string) (found certificates) {
	files := []string{path}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		files = append(files, filepath.Join(path, entry.Name()))
	}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		found = append(found, decodePEM(text)...)
	}
	return found
}

func decodePEM(text []byte) (found certificates) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			found = append(found, block.Bytes)
		}
	}
	return found
}

func (c certificates) distinct() certificates {
	seen := map[string]bool{}
	return slices.DeleteFunc(c, func(der []byte) bool {
		isRepeat := seen[string(der)]
		seen[string(der)] = true
		return isRepeat
	})
}

func (c certificates) pem() (text []byte) {
	for _, der := range c {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return text
}
