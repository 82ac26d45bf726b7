package connect

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// javaTrustStore returns a PKCS #12 file of the session's authority and all that Java may have
// trusted before. It has no password, so Java opens it whatever password a program gives.
func (s *session) javaTrustStore(before javaProperties) ([]byte, error) {
	all := slices.Concat(decodePEM(s.authority.PEM()), s.usualAuthorities())
	for _, path := range s.installedKeyStores() {
		const installedPassword = "changeit"
		found, _ := readKeyStore(path, installedPassword) // Most of the candidates do not exist.
		all = append(all, found...)
	}
	if own := before["javax.net.ssl.trustStore"]; isFile(own) {
		found, err := readKeyStore(own, before["javax.net.ssl.trustStorePassword"])
		if err != nil {
			return nil, fmt.Errorf("read Java's trust store %s: %w", own, err)
		}
		all = append(all, found...)
	}
	var entries []pkcs12.TrustStoreEntry
	for i, der := range all.distinct() {
		// The encoder needs only the bytes, and Go's parser refuses some old certificates that Java accepts.
		entries = append(entries, pkcs12.TrustStoreEntry{Cert: &x509.Certificate{Raw: der}, FriendlyName: strconv.Itoa(i)})
	}
	return pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// installedKeyStores lists where the Java of JAVA_HOME and the one on PATH may keep their authorities.
func (s *session) installedKeyStores() (paths []string) {
	var homes []string
	if home := s.env.first("JAVA_HOME"); home != "" {
		homes = append(homes, home)
	}
	program, _ := exec.LookPath("java")
	if program, err := filepath.EvalSymlinks(program); err == nil && filepath.IsAbs(program) {
		homes = append(homes, filepath.Dir(filepath.Dir(program)))
	}
	for _, home := range homes {
		for _, name := range []string{"lib/security/jssecacerts", "lib/security/cacerts", "jre/lib/security/cacerts"} {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	return paths
}

// readKeyStore returns the trusted certificates of a JKS or PKCS #12 file.
func readKeyStore(path, password string) (certificates, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	const jksMagic = "\xfe\xed\xfe\xed"
	if bytes.HasPrefix(content, []byte(jksMagic)) {
		return decodeJKS(content, password)
	}
	parsed, err := pkcs12.DecodeTrustStore(content, password)
	if err != nil {
		var errWithout error
		if parsed, errWithout = pkcs12.DecodeTrustStore(content, ""); errWithout != nil {
			return nil, err
		}
	}
	var found certificates
	for _, certificate := range parsed {
		found = append(found, certificate.Raw)
	}
	return found, nil
}

func decodeJKS(content []byte, password string) (found certificates, err error) {
	store := keystore.New()
	// The password serves only a checksum at the end, which Java does not insist on either.
	err = store.Load(bytes.NewReader(content), []byte(password))
	if len(store.Aliases()) == 0 {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			found = append(found, entry.Certificate.Content)
		}
	}
	return found, nil
}
