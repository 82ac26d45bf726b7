package container

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// PullError says that an image could not be had.
type PullError struct {
	Image  string
	Answer string // the registry's, as the engine passes it on
}

func (e *PullError) Error() string { return "cannot pull the image " + e.Image + ": " + e.Answer }

func newPullError(image string, err error) *PullError {
	return &PullError{Image: image, Answer: strings.TrimPrefix(err.Error(), "Error response from daemon: ")}
}

// refusals are what registries say to a client that may not have an image, or for which there is none.
// The engine passes an answer on as text alone.
var refusals = regexp.MustCompile(`(?i)unauthori[sz]ed|denied|forbidden|authentication required|no basic auth|not found|(manifest|name) unknown`)

// isRefusal tells a registry that has said no from one that could not answer.
func (e *PullError) isRefusal() bool {
	return refusals.MatchString(e.Answer)
}

// pullKey holds the credentials, so that one task's wrong password fails no other.
type pullKey struct {
	image, username, password string
	arch, variant             string
}

func (k pullKey) hasLogin() bool { return k.username != "" || k.password != "" }

func (k pullKey) encodeLogin() (string, error) {
	if !k.hasLogin() {
		return "", nil
	}
	// A password that was saved with an editor or echo ends in a line break.
	login := registry.AuthConfig{Username: strings.TrimSpace(k.username), Password: strings.TrimRight(k.password, "\r\n")}
	encoded, err := authconfig.Encode(login)
	if err != nil {
		return "", fmt.Errorf("encode the credentials for %s: %w", k.image, err)
	}
	return encoded, nil
}

// askRegistry finds out whether the registry would give an image out. A pull by digest cannot
// show that: Docker answers it from its cache, without the registry's consent.
func (e *Engine) askRegistry(ctx context.Context, key pullKey) error {
	login, err := key.encodeLogin()
	if err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = e.api.DistributionInspect(asking, key.image, client.DistributionInspectOptions{EncodedRegistryAuth: login})
	if err != nil {
		return cmp.Or(context.Cause(ctx), error(newPullError(key.image, err)))
	}
	return nil
}

// sharedPull goes on for as long as any task waits for it.
type sharedPull struct {
	waiters int
	cancel  context.CancelFunc
	done    chan struct{}
	digest  string
	err     error
}

// pull asks the registry for an image, and returns the digest that the engine has told, if any.
func (e *Engine) pull(ctx context.Context, key pullKey) (digest string, err error) {
	pull := e.joinPull(ctx, key)
	defer e.leavePull(key, pull)
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case <-pull.done:
		return pull.digest, pull.err
	}
}

func (e *Engine) joinPull(ctx context.Context, key pullKey) *sharedPull {
	e.mu.Lock()
	defer e.mu.Unlock()
	pull := e.pulls[key]
	if pull == nil {
		pull = &sharedPull{done: make(chan struct{})}
		ctx, pull.cancel = context.WithCancel(context.WithoutCancel(ctx))
		e.pulls[key] = pull
		go func() {
			defer close(pull.done)
			pull.digest, pull.err = e.download(ctx, key)
		}()
	}
	pull.waiters++
	return pull
}

func (e *Engine) leavePull(key pullKey, pull *sharedPull) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if pull.waiters--; pull.waiters == 0 {
		pull.cancel()
		delete(e.pulls, key)
	}
}

func (e *Engine) download(ctx context.Context, key pullKey) (digest string, err error) {
	var options client.ImagePullOptions
	if key.arch != "" {
		options.Platforms = []ocispec.Platform{{OS: "linux", Architecture: key.arch, Variant: key.variant}}
	}
	if options.RegistryAuth, err = key.encodeLogin(); err != nil {
		return "", err
	}
	progress, err := e.api.ImagePull(ctx, key.image, options)
	if err == nil {
		digest, err = readProgress(ctx, progress)
	}
	if err != nil {
		return "", newPullError(key.image, err)
	}
	return digest, nil
}

func readProgress(ctx context.Context, progress client.ImagePullResponse) (digest string, err error) {
	defer progress.Close()
	for message, err := range progress.JSONMessages(ctx) {
		if err != nil {
			return "", err
		}
		if message.Error != nil {
			return "", message.Error
		}
		if told, isDigest := strings.CutPrefix(message.Status, "Digest: "); isDigest {
			digest = told
		}
	}
	return digest, nil
}
