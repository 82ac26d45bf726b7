// Package gateway has the parts of a local stand-in for Google's hosts, through which
// unmodified Google clients reach Candor: a certificate authority that lives for one
// run, and the endpoints from which those clients get their tokens.
package gateway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"
)

const (
	// The certificates have to outlast any process. They are useless once it has ended, since their keys end with it.
	certificateLifetime = 10 * 365 * 24 * time.Hour
	// clockTolerance lets the clock be set back.
	clockTolerance = 24 * time.Hour
)

// Authority is a certificate authority that vouches for one server, under a fixed set of names.
// Its own key is dropped once it has signed that server's certificate, and the server's key stays in memory.
type Authority struct {
	root   []byte
	server tls.Certificate
}

// NewAuthority makes an authority that is limited to the given host names and IP addresses.
func NewAuthority(names ...string) (*Authority, error) {
	if len(names) == 0 {
		return nil, errors.New("an authority needs at least one name")
	}
	rootKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	serverKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	server := serverTemplate(names)
	template := rootTemplate(server)
	rootDER, err := x509.CreateCertificate(rand.Reader, template, template, rootKey.Public(), rootKey)
	if err != nil {
		return nil, fmt.Errorf("make the authority's certificate: %w", err)
	}
	root, err := x509.ParseCertificate(rootDER) // Unlike the template, it has the key identifier that strict clients ask for.
	if err != nil {
		return nil, fmt.Errorf("make the authority's certificate: %w", err)
	}
	serverDER, err := x509.CreateCertificate(rand.Reader, server, root, serverKey.Public(), rootKey)
	if err != nil {
		return nil, fmt.Errorf("make the gateway's certificate: %w", err)
	}
	return &Authority{root: rootDER, server: tls.Certificate{Certificate: [][]byte{serverDER}, PrivateKey: serverKey}}, nil
}

func serverTemplate(names []string) *x509.Certificate {
	now := time.Now()
	server := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Candor gateway"},
		NotBefore:             now.Add(-clockTolerance),
		NotAfter:              now.Add(certificateLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			server.IPAddresses = append(server.IPAddresses, address)
		} else {
			server.DNSNames = append(server.DNSNames, name)
		}
	}
	return server
}

// rootTemplate returns an authority whose name constraints permit the server's names alone.
func rootTemplate(server *x509.Certificate) *x509.Certificate {
	root := &x509.Certificate{
		// Clients look an authority up by its name, so two in one trust store must not share it.
		Subject:                     pkix.Name{CommonName: "Candor gateway authority " + rand.Text()},
		NotBefore:                   server.NotBefore,
		NotAfter:                    server.NotAfter,
		KeyUsage:                    x509.KeyUsageCertSign,
		BasicConstraintsValid:       true,
		IsCA:                        true,
		MaxPathLenZero:              true,
		PermittedDNSDomainsCritical: true,
		PermittedDNSDomains:         server.DNSNames,
	}
	for _, address := range server.IPAddresses {
		if short := address.To4(); short != nil {
			address = short
		}
		bits := 8 * len(address)
		root.PermittedIPRanges = append(root.PermittedIPRanges, &net.IPNet{IP: address, Mask: net.CIDRMask(bits, bits)})
	}
	// A kind of name that has no constraint is permitted in full.
	if len(server.DNSNames) == 0 {
		root.PermittedDNSDomains = []string{"invalid"}
	}
	if len(server.IPAddresses) == 0 {
		root.ExcludedIPRanges = []*net.IPNet{
			{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)},
			{IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)},
		}
	}
	return root
}

// PEM returns the certificate that clients have to trust. It holds no secret.
func (a *Authority) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root})
}

// TLSConfig returns a new configuration for the server. It offers HTTP/2, which gRPC needs, and HTTP/1.1.
func (a *Authority) TLSConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{a.server}, NextProtos: []string{"h2", "http/1.1"}}
}
