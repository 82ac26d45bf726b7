package gateway

import "golang.org/x/crypto/x509roots/fallback/bundle"

// SystemBundles are where Debian, Red Hat, SUSE, and Alpine and macOS keep their authorities.
var SystemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// MozillaRoots returns Mozilla's authorities in DER form, for a system that has no bundle. It leaves
// out those that are trusted only in part, since a file of certificates cannot say so.
func MozillaRoots() [][]byte {
	var roots [][]byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, root.Certificate)
		}
	}
	return roots
}
