package pod

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"runtime"
	"slices"
	"time"

	"github.com/distribution/reference"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
)

const (
	registryTimeout  = 15 * time.Second
	maxDocumentBytes = 8 << 20
)

// imageCommand holds an image's own ENTRYPOINT and CMD, or the error that kept them from being read.
type imageCommand struct {
	ocispec.ImageConfig
	err error
}

// Login holds the credentials for a registry.
type Login struct{ Username, Password string }

// CommandLine returns the image's ENTRYPOINT followed by commands, or by the image's CMD if there
// are no commands. Kubernetes reveals neither, so they are read from the registry and cached.
func (p *Pod) CommandLine(ctx context.Context, image string, login Login, commands []string) ([]string, error) {
	p.mu.Lock()
	own, cached := p.images[image]
	p.mu.Unlock()
	if !cached {
		own.ImageConfig, own.err = readImage(ctx, image, login)
		// A task with commands can run without the answer, so a failure is cached to spare
		// later tasks the wait. A task without commands needs it, so the next one tries again.
		worthCaching := own.err == nil || len(commands) > 0
		if worthCaching && ctx.Err() == nil {
			p.mu.Lock()
			p.images[image] = own
			p.mu.Unlock()
		}
	}
	if len(commands) == 0 {
		commands = own.Cmd
	}
	return slices.Concat(own.Entrypoint, commands), own.err
}

func readImage(ctx context.Context, image string, login Login) (ocispec.ImageConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return ocispec.ImageConfig{}, err
	}
	repository, err := remote.NewRepository(named.String())
	if err != nil {
		return ocispec.ImageConfig{}, err
	}
	registry := repository.Reference.Registry
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: authorities()}}
	defer transport.CloseIdleConnections()
	repository.Client = &auth.Client{
		Client: &http.Client{Transport: transport}, Cache: auth.NewCache(),
		Credential: auth.StaticCredential(registry, auth.Credential{Username: login.Username, Password: login.Password}),
	}
	config, err := readConfig(ctx, repository)
	// Plain HTTP is acceptable only on a private network, and only with no password to send.
	allowsPlainHTTP := isPrivate(registry) && login == (Login{})
	if errors.Is(err, http.ErrSchemeMismatch) && allowsPlainHTTP {
		repository.PlainHTTP = true
		return readConfig(ctx, repository)
	}
	return config, err
}

// readConfig follows an image's reference to its configuration, through an index if there is one.
func readConfig(ctx context.Context, repository *remote.Repository) (ocispec.ImageConfig, error) {
	top, err := repository.Resolve(ctx, repository.Reference.Reference)
	if err != nil {
		return ocispec.ImageConfig{}, err
	}
	var document struct {
		Manifests []ocispec.Descriptor // set in an index
		Config    ocispec.Descriptor   // set in a manifest
	}
	if err := fetchJSON(ctx, repository, top, &document); err != nil {
		return ocispec.ImageConfig{}, err
	}
	if len(document.Manifests) > 0 {
		if err := fetchJSON(ctx, repository, ownPlatform(document.Manifests), &document); err != nil {
			return ocispec.ImageConfig{}, err
		}
	}
	var image ocispec.Image
	err = fetchJSON(ctx, repository, document.Config, &image)
	return image.Config, err
}

// ownPlatform returns the manifest for this machine, or the first if none matches.
func ownPlatform(manifests []ocispec.Descriptor) ocispec.Descriptor {
	for _, m := range manifests {
		if m.Platform != nil && m.Platform.OS == "linux" && m.Platform.Architecture == runtime.GOARCH {
			return m
		}
	}
	return manifests[0]
}

func fetchJSON(ctx context.Context, repository *remote.Repository, descriptor ocispec.Descriptor, into any) error {
	if descriptor.Size > maxDocumentBytes {
		return fmt.Errorf("the registry offers a description of %d bytes", descriptor.Size)
	}
	text, err := content.FetchAll(ctx, repository, descriptor)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// authorities returns the system's root certificates and Mozilla's, because a small image has none of its own.
func authorities() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for root := range bundle.Roots() {
		if certificate, err := x509.ParseCertificate(root.Certificate); err == nil {
			pool.AddCertWithConstraint(certificate, root.Constraint)
		}
	}
	return pool
}

func isPrivate(registry string) bool {
	address, err := netip.ParseAddr((&url.URL{Host: registry}).Hostname())
	return err == nil && (address.IsPrivate() || address.IsLoopback())
}
