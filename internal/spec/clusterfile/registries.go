package clusterfile

import (
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"github.com/distribution/reference"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	maxRegistries    = 100 // of one project
	maxUsernameBytes = 1024
)

// dockerHub lists the names of Docker Hub. The first stands for all of them.
var dockerHub = []string{"docker.io", "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com"}

// Logins finds the project's login for each container of a task that gives none of its own.
// The keys are the indexes of the runnables.
func Logins(project model.Project, task *batchpb.TaskSpec) map[int]model.Registry {
	if len(project.Registries) == 0 {
		return nil
	}
	logins := map[int]model.Registry{}
	for i, r := range task.GetRunnables() {
		container := r.GetContainer()
		if container == nil || container.GetUsername() != "" || container.GetPassword() != "" {
			continue
		}
		if registry, found := RegistryFor(project, container.GetImageUri()); found {
			logins[i] = registry
		}
	}
	return logins
}

// RegistryFor finds a project's login for the host of an image. Hosts match only as a whole,
// and with the same port, so that a password never goes to any other server.
func RegistryFor(project model.Project, image string) (registry model.Registry, found bool) {
	host := canonicalHost(HostOf(image))
	at := slices.IndexFunc(project.Registries, func(r model.Registry) bool { return r.Host == host })
	if at < 0 {
		return model.Registry{}, false
	}
	return project.Registries[at], true
}

// HostOf returns the host from which an image is pulled, or "" if it is given by its id.
func HostOf(image string) string {
	parsed, _ := reference.ParseAnyReference(image) // It is nil for a malformed name, which has no host.
	if named, ok := parsed.(reference.Named); ok {
		return reference.Domain(named)
	}
	return ""
}

func canonicalHost(host string) string {
	host = strings.ToLower(host)
	if slices.Contains(dockerHub, host) {
		return dockerHub[0]
	}
	return host
}

func (r *reader) registry(registry *model.Registry) decoder {
	return r.object(
		field{"host", scalar(&registry.Host, asRegistryHost)},
		field{"username", scalar(&registry.Username, asName)},
		field{"password", scalar(&registry.Password, asName)},
	)
}

func asRegistryHost(n *syntax.Node) (string, error) {
	host, err := asName(n)
	return canonicalHost(host), err
}

var (
	registryHostForm = syntax.Form{
		Matches: func(host string) bool { return HostOf(host+"/image") == host },
		Words:   "a registry's host as images name it, with no scheme or path, such as registry.example.com, localhost:5000 or docker.io",
	}
	// A node would take a username that looks like a secret's name for one.
	usernameForm = syntax.Form{
		Matches: func(name string) bool {
			return len(name) <= maxUsernameBytes && plainForm.Matches(name) && !strings.Contains(name, "/secrets/")
		},
		Words: "the user's name itself, of at most 1024 bytes, and not a secret's name",
	}
)

func (c *checker) registries(list string, p model.Project) {
	if len(p.Registries) > maxRegistries {
		c.Failf(list, "has %d entries; the limit is %d", len(p.Registries), maxRegistries)
	}
	each(list, p.Registries, func(at string, registry model.Registry) {
		c.Required(at+".host", registry.Host, registryHostForm)
		if earlier := c.claim(at, list, registry.Host); earlier != "" && registry.Host != "" {
			c.Failf(at+".host", "%s is also the host of %s; keep one of the two", syntax.Quote(registry.Host), earlier)
		}
		c.Required(at+".username", registry.Username, usernameForm)
		// The message leaves out the value, which may be the password itself.
		if !jobspec.IsSecretName(registry.PasswordVersion()) {
			c.Failf(at+".password", "must be the name of a secret, as in projects/P/secrets/ID, and not the password itself; `candor secret set ID` stores one")
		}
	})
}
