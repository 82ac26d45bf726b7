//go:build real

package console

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi"
	"github.com/candor-batch/candor/test/rig"
)

// shownCommands unfolds every entry of the API's page, and returns the commands by their operations' ids.
// Each route must have one, unless only agents or browsers call it, or it opens a WebSocket.
func (b *browser) shownCommands() map[string]string {
	b.t.Helper()
	b.visit("api")
	b.see("main", "Authorization: Bearer", "candor token")
	byRoute := evaluate[map[string]string](b, `async () => Object.fromEntries(await Promise.all([...document.querySelectorAll("section > details")].map(async (entry) => {
		await new Promise((resolve) => Object.assign(entry, {ontoggle: resolve, open: true}));
		return [entry.querySelector("summary code").textContent, entry.querySelector(".copyable code")?.textContent ?? ""];
	})))`)
	commands := map[string]string{}
	for route, item := range rig.Must(openapi.Load()).Paths.Map() {
		for method, operation := range item.Operations() {
			if command := byRoute[method+" "+route]; command != "" {
				commands[operation.OperationID] = command
			} else if tag := operation.Tags[0]; tag != "agents" && tag != "console" && operation.Responses.Status(http.StatusSwitchingProtocols) == nil {
				b.t.Errorf("%s %s has no command", method, route)
			}
		}
	}
	return commands
}

// runCommand fails the test unless the server answers a command with success.
func runCommand(t *testing.T, command, token string, variables ...string) string {
	t.Helper()
	shell := rig.Command("sh", "-c", `candor() { [ "$*" = token ] && echo "$CANDOR_TOKEN"; }; curl() { command curl --no-progress-meter --fail-with-body "$@"; }; `+command)
	shell.Dir = t.TempDir()
	shell.Env = slices.Concat(shell.Env, variables, []string{"CANDOR_TOKEN=" + token})
	result := rig.Run(t, shell)
	if result.Code != 0 {
		t.Errorf("%s\nfails with %.500s%s", command, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// issuersToken has the server trust an OpenID Connect issuer, and returns a token of that.
func issuersToken(t *testing.T, s *rig.Server) string {
	key := rig.Must(rsa.GenerateKey(rand.Reader, 2048))
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	issuer := httptest.NewServer(provider)
	t.Cleanup(issuer.Close)
	provider.SetIssuer(issuer.URL)
	s.Apply(fmt.Sprintf(`issuers: [{name: ci, url: %q, audience: candor, rules: [{claims: {sub: build}, project: lab}]}]`, issuer.URL))
	return oidctest.SignIDToken(key, "k", oidc.RS256, fmt.Sprintf(`{"iss": %q, "aud": "candor", "sub": "build", "exp": %d}`, issuer.URL, time.Now().Add(time.Hour).Unix()))
}

// A new route is run with the others, while the job hello has succeeded. It is named here only if it needs something else.
func TestEveryCommandOfTheAPIsPageWorksAsWritten(t *testing.T) {
	s, repair := blockedGang(t)
	commands := signedIn(s, s.Token).shownCommands()
	repair()
	operation := rig.Ask[struct{ Name string }](s.Client, http.MethodPost, s.JobPath("train")+":cancel", "")
	token := rig.Ask[struct{ Info model.Token }](s.Client, http.MethodPost, "/candor/v1/tokens", `{"user": "vera", "role": "viewer"}`)
	variables := []string{"NODE_ID=worker", "DEVICE_ID=npu1", "OPERATION_ID=" + path.Base(operation.Name), fmt.Sprint("TOKEN_ID=", token.Info.ID)}
	take := func(ids ...string) (taken []string) {
		for _, id := range ids {
			taken = append(taken, commands[id])
			delete(commands, id)
		}
		return taken
	}
	run := func(commands []string) (output string) {
		for _, command := range commands {
			output += runCommand(t, command, s.Token, variables...)
		}
		return output
	}
	runCommand(t, take("exchangeToken")[0], issuersToken(t, s))
	// With its only node drained, the job waits for as long as the commands need that.
	whileWaiting := take("drainNode", "requeueJob", "updateJob", "holdJob", "releaseJob", "cancelJob")
	last := take("retryJob", "cancelTasks", "deleteJob", "resumeNode", "removeNode", "removeClusterEntry", "deleteSecret", "deleteOperation")

	s.Submit("hello", rig.Job("sleep 600")) // A signal needs a job that runs.
	s.Await("hello", model.JobRunning)
	run(take("signalJob"))
	s.Do("delete", "hello")

	s.Submit("hello", rig.Job("mkdir results; echo weights > results/model.pt; echo written; sleep 600", "candor: {clientTimeout: 1h, outputs: [results]}"))
	rig.Eventually(t, "the output is written", func() bool { return s.Logs("hello") != "" })
	run(take("renewJob", "endJob"))
	s.Await("hello", model.JobSucceeded)
	contains(t, run(take("downloadOutput")), "weights")
	s.Do("delete", "hello")

	run(take("createJob", "applyCluster", "setSecret"))
	s.Await("hello", model.JobSucceeded)
	contains(t, run(take("listJobs")), "jobs/hello")
	contains(t, run(take("listTasks")), "jobs/hello/taskGroups/group0/tasks/0")
	run(take(slices.Sorted(maps.Keys(commands))...))
	run(whileWaiting)
	rig.Eventually(t, "the job has ended", func() bool { return !s.Summary("hello").EndTime.IsZero() })
	run(last)
}

func TestTheAPIsCommandsUseTheTokensOwnProject(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	ada := s.NewToken("ada", "submitter", "lab")
	commands := signedIn(s, ada).shownCommands()
	for _, id := range []string{"createJob", "listTasks", "listLogEntries"} {
		runCommand(t, commands[id], ada)
	}
}
