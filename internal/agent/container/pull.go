package container

import (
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
	if key.username != "" || key.password != "" {
		// A password that was saved with an editor or echo ends in a line break.
		login := registry.AuthConfig{Username: strings.TrimSpace(key.username), Password: strings.TrimRight(key.password, "\r\n")}
		if options.RegistryAuth, err = authconfig.Encode(login); err != nil {
			return "", fmt.Errorf("encode the credentials for %s: %w", key.image, err)
		}
	}
	progress, err := e.api.ImagePull(ctx, key.image, options)
	if err == nil {
		digest, err = readProgress(ctx, progress)
	}
	if err != nil {
		return "", &PullError{Image: key.image, Answer: strings.TrimPrefix(err.Error(), "Error response from daemon: ")}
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
