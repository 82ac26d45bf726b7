//go:build real

package kube

import (
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestAPodPullsWithItsProjectsLogin(t *testing.T) {
	t.Parallel()
	const password = "open-sesame"
	p := startPool(t)
	p.kubectl("create", "role", "logins", "--verb=create,delete", "--resource=secrets")
	p.kubectl("create", "rolebinding", "logins", "--role=logins", "--serviceaccount=candor:candor")
	rig.Eventually(t, "the servers may create secrets", func() bool { return mayServers(t, "create secrets -n "+p.namespace) == "yes" })
	registry := rig.StartRegistry(t, password)
	registry.Push("private")
	host, _, _ := strings.Cut(registry.Image(), "/")
	p.Apply(fmt.Sprintf("projects: [{name: default, registries: [{host: %q, username: %s, password: projects/default/secrets/pull}]}]", host, rig.RegistryUser))
	job := rig.Job("", small, runnables(fmt.Sprintf("{container: {imageUri: %q, entrypoint: sh, commands: [-c, 'env; sleep 600']}}", registry.Image())))

	p.Submit("no-secret", job)
	p.failure("no-secret", model.CauseLaunchFailed, model.ExitOther, "projects/default/secrets/pull")

	equal(t, "setting the secret", p.Try(password, "secret", "set", "pull").Code, 0)
	p.Submit("pulls", job)
	p.awaitLog("pulls", "VERSION=private")
	pod := p.Attempts("pulls")[0].Node
	equal(t, "the secrets", p.kubectl("get", "secrets", "-o", "name"), "secret/"+pod+"\n")
	equal(t, "whether the password shows", strings.Contains(p.Logs("pulls")+p.kubectl("get", "pods", "-o", "json"), password), false)

	p.kubectl("delete", "pod", pod)
	p.Await("pulls", model.JobFailed)
	rig.Eventually(t, "no secret is left", func() bool { return p.kubectl("get", "secrets", "-o", "name") == "" })
}
