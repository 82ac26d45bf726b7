//go:build real

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestAProjectsJobsPullWithItsLogin(t *testing.T) {
	t.Parallel()
	const (
		password = "open-sesame"
		secret   = "projects/lab/secrets/pull"
	)
	s := rig.Start(t)
	registry := rig.StartRegistry(t, password)
	registry.Push("private")
	image := registry.Image()
	host, _, _ := strings.Cut(image, "/")
	s.Apply(fmt.Sprintf("projects: [{name: lab, registries: [{host: %q, username: %s, password: %s}]}]", host, rig.RegistryUser, secret))
	ada := member(s.Client, "ada", "lab")
	fails := func(c rig.Client, id, file string, cause model.Cause) string {
		c.Submit(id, file)
		c.Await(id, model.JobFailed)
		failure := onlyFailure(t, c, id)
		equal(t, "the cause of "+id, failure.Cause, cause)
		return failure.Message
	}
	setPassword := func(value string) { exits(t, s.Try(value, "secret", "set", "--project", "lab", "pull"), 0) }

	contains(t, ada.Try(versionJob(image, ""), "check", "-").Stdout, secret, "does not exist")
	contains(t, fails(ada, "no-secret", versionJob(image, ""), model.CauseLaunchFailed), secret)
	setPassword("outdated")
	fails(ada, "outdated", versionJob(image, ""), model.CauseImagePullFailed)
	setPassword(password)
	showsAll := runnables(fmt.Sprintf("{container: {imageUri: %q, commands: [env]}}", image), rig.Script("env"))
	contains(t, versionSeen(ada, "pulls", rig.Job("", showsAll)), "VERSION=private\n")
	lacks(t, ada.Do("logs", "pulls")+ada.Do("describe", "pulls")+ada.Events("pulls")+ada.Events("pulls/taskGroups/group0/tasks/0"), password)

	fails(ada, "own-login", versionJob(image, "username: reader, password: guess"), model.CauseImagePullFailed)
	fails(member(s.Client, "eve", "rival"), "rival", versionJob(image, ""), model.CauseImagePullFailed)
	for _, file := range []string{
		rig.Job("true", "environment: {secretVariables: {P: "+secret+"/versions/latest}}"),
		versionJob(image, "password: "+secret+"/versions/latest"),
	} {
		contains(t, ada.Try(file, "submit", "-").Stderr, "NOT_PERMITTED", "allow.secrets")
	}

	s.Apply("projects: [{name: lab}]")
	fails(ada, "withdrawn", versionJob(image, ""), model.CauseImagePullFailed)
	lacks(t, s.Stop().Stderr, password)
}
