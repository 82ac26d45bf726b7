package e2e

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/test/rig"
)

var (
	viewersAndUp    = []string{"viewer", "submitter", "admin"}
	submittersAndUp = []string{"submitter", "admin"}
	everybody       = []string{"none", "wrong", "viewer", "submitter", "admin", "agent"}
)

// accessPolicy says who may call what, by the form of a request's method and path. It is written apart
// from the routes' declarations, so that a slip in one of those shows. The first match counts.
var accessPolicy = []struct {
	request *regexp.Regexp
	roles   []string
}{
	{regexp.MustCompile(`/nodes:join$`), []string{"agent", "admin"}},
	{regexp.MustCompile(`/(nodes|machines):`), nil}, // these take a node's or a VM's own credential
	{regexp.MustCompile(`/entries:list$|/tokens:exchange$|/signInLinks$|/jobForm$`), viewersAndUp},
	{regexp.MustCompile(`/candor/v1/(cluster|tokens|audit|backup|health)|/secrets/`), []string{"admin"}},
	{regexp.MustCompile(`/secrets$|:enter$`), submittersAndUp},
	{regexp.MustCompile(`^GET `), viewersAndUp},
	{regexp.MustCompile(`/projects/`), submittersAndUp},
}

func rolesThatMayCall(method, path string, operation *openapi3.Operation) []string {
	if isPublic := operation.Security != nil && len(*operation.Security) == 0; isPublic {
		return everybody
	}
	for _, entry := range accessPolicy {
		if entry.request.MatchString(method + " " + path) {
			return entry.roles
		}
	}
	return []string{"admin"}
}

func tokensOfAllRoles(admin rig.Client) map[string]string {
	tokens := map[string]string{"none": "", "wrong": "cdr_wrong"}
	for _, role := range []string{"viewer", "submitter", "admin", "agent"} {
		tokens[role] = admin.NewToken("ada", role, "")
	}
	return tokens
}

func TestEveryRouteHoldsEveryRoleToItsRule(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	tokens := tokensOfAllRoles(s.Client)
	parameter := regexp.MustCompile(`\{\w+\}`)
	for pattern, item := range rig.Document().Paths.Map() {
		for method, operation := range item.Operations() {
			roles := rolesThatMayCall(method, pattern, operation)
			for role, token := range tokens {
				c := s.Client
				c.Token = token
				status, body := c.Call(method, parameter.ReplaceAllString(pattern, "7"), "")
				admitted := status != http.StatusUnauthorized && status != http.StatusForbidden
				isBroken := status >= 500 || strings.Contains(body, "there is no route")
				if isBroken || admitted != slices.Contains(roles, role) {
					t.Errorf("%s with the token of %s: %d %s", operation.OperationID, role, status, body)
				}
			}
		}
	}
}

func TestATaskSeesNoCredential(t *testing.T) {
	t.Setenv("PGPASSWORD", "the-databases-password")
	s := rig.Start(t)
	s.Submit("env", rig.Job(`env; tr '\0' '\n' < /proc/$PPID/environ; tr '\0' ' ' < /proc/$PPID/cmdline; ls -l /proc/self/fd/`))
	s.Await("env", model.JobSucceeded)
	contains(t, s.Logs("env"), "BATCH_TASK_INDEX=0")
	lacks(t, s.Logs("env"), s.Token, rig.Must(s.Folder.Read(datadir.SecretKey)), "postgres://", "the-databases-password", "socket:")
}

func TestWithoutTokensOnlyThisMachineIsServed(t *testing.T) {
	t.Parallel()
	exits(t, rig.Run(t, rig.Command(rig.Program, "serve", "--no-auth", "--listen", "0.0.0.0:0", "--data-dir", t.TempDir())), 1, "loopback only")
	s := rig.Start(t, "--no-auth")
	s.Token = ""
	s.Submit("open", rig.Job("true"))
	for _, header := range []string{"Host: attacker.example", "Origin: https://attacker.example"} {
		exits(t, rig.Run(t, rig.Command("curl", "-sS", "-H", header, "-d", held, s.Direct+s.Parent()+"/jobs")), 0, "PERMISSION_DENIED")
	}
}

func TestSecretsReachTheTaskAlone(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--log-level", "debug")
	f := rig.NewFolder(t)
	exits(t, s.Try("old", "secret", "set", "key"), 0)
	exits(t, s.Try("hunter2 $(x)", "secret", "set", "key"), 0, "projects/default/secrets/key/versions/")
	s.Submit("reads", rig.Job(`printf '%s\n' "$NEW" "$OLD" > `+f.File("seen"),
		"environment: {secretVariables: {NEW: projects/default/secrets/key/versions/latest, OLD: projects/default/secrets/key/versions/1}}"))
	s.Await("reads", model.JobSucceeded)
	equal(t, "the values", f.Lines("seen"), []string{"hunter2 $(x)", "old"})
	lacks(t, s.Do("describe", "reads")+s.Do("secret", "list")+s.Do("logs", "reads", "--agent")+s.Stderr()+rig.Must(s.Folder.Read(datadir.NodeLog)), "hunter2")

	s.Do("secret", "delete", "key")
	s.Submit("misses", rig.Job("echo ran", "environment: {secretVariables: {NEW: projects/default/secrets/key/versions/latest}}"))
	s.Await("misses", model.JobFailed)
	contains(t, onlyFailure(t, s.Client, "misses").Message, "projects/default/secrets/key/versions/latest")
	lacks(t, s.Logs("misses"), "ran\n")
}
