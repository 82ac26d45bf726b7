package clusterfile_test

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/spec/clusterfile"
)

func withRegistries(entries string) []byte {
	return []byte("projects: [{name: lab, registries: [" + entries + "]}]")
}

func TestALoginIsForItsOwnHostAlone(t *testing.T) {
	config, err := clusterfile.Read(withRegistries(`{host: Registry.Example, username: plain, password: projects/lab/secrets/a}, ` +
		`{host: "registry.example:5000", username: port, password: projects/lab/secrets/b/versions/2}, ` +
		`{host: index.docker.io, username: hub, password: projects/other/secrets/c}`))
	if err != nil {
		t.Fatal(err)
	}
	id := strings.Repeat("a", 64)
	for image, want := range map[string]string{
		"registry.example/app":                "plain",
		"REGISTRY.example/app@sha256:" + id:   "plain",
		"registry.example:5000/team/app:1":    "port",
		"registry.example:5001/app":           "",
		"registry.example.org/app":            "",
		"sub.registry.example/app":            "",
		"other.example/registry.example/app":  "",
		"registry.example:5000":               "hub", // Without a path, this is a name with a tag.
		"debian":                              "hub",
		"docker.io/team/app":                  "hub",
		"registry-1.docker.io/library/debian": "hub",
		"docker.io.example/debian":            "",
		"localhost/app":                       "",
		"sha256:" + id:                        "",
		id:                                    "",
	} {
		if got, found := clusterfile.RegistryFor(config.Projects[0], image); got.Username != want || found != (want != "") {
			t.Errorf("%s has the login %q, want %q", image, got.Username, want)
		}
	}
}

func TestMistakesInRegistries(t *testing.T) {
	const login = ", username: robot, password: projects/lab/secrets/pull}"
	for entries, want := range map[string]string{
		"{host: r.example, username: robot, password: sesame}":           "not the password itself",
		"{host: r.example, username: robot, password: a/b/c/d/sesame}":   "not the password itself",
		"{host: r.example, username: robot}":                             "registries[0].password",
		"{host: r.example, password: projects/lab/secrets/pull}":         "registries[0].username",
		"{host: r.example, username: projects/lab/secrets/u/versions/1}": "not a secret's name",
		"{host: 'https://r.example'" + login:                             "no scheme or path",
		"{host: r.example/team" + login:                                  "no scheme or path",
		"{host: '*.example'" + login:                                     "no scheme or path",
		"{host: dockerhub" + login:                                       "as images name it",
		"{host: docker.io" + login + ", {host: Index.Docker.io" + login:  "is also the host of projects[0].registries[0]",
		strings.Repeat("{host: r.example"+login+", ", 101):               "the limit is 100",
	} {
		_, err := clusterfile.Read(withRegistries(entries))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%.100s: got %v, want %q", entries, err, want)
		}
	}
}
