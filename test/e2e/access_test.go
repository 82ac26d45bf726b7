package e2e

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/test/rig"
)

// rules lists every operation under the roles that may call it.
var rules = map[string]string{
	"anyone": "getIndex getConsoleFile getSession signIn signOut checkHealth checkReadiness getOpenAPI",
	"viewer submitter admin": "listLocations getLocation listJobs getJob listTasks getTask listOperations getOperation listJobSummaries getJobSummary " +
		"waitForJob explainJob readLogs listAttempts listQueues listQuotas listReservations getVersion listNodes getNode watchJob getCaller exchangeToken listLogEntries " +
		"listLiveJobs listJobRecords listSteps getProfile getMetrics getTaskStates findLogTail downloadLog downloadProfile listMachines createSignInLink",
	"submitter admin": "createJob deleteJob cancelJob deleteOperation cancelOperation checkJob holdJob releaseJob retryJob requeueJob cancelTasks listSecrets",
	"admin":           "getCluster applyCluster removeClusterEntry createToken setSecret deleteSecret removeNode drainNode resumeNode clearDevice listTokens revokeToken readAudit examine makeBackup",
	"agent admin":     "joinNode",
	"nobody":          "connectNode downloadAgent reportSetup", // they take a node's or a VM's own credential
}

func byOperation(rules map[string]string) map[string]string {
	ruleOf := map[string]string{}
	for roles, operations := range rules {
		for operation := range strings.FieldsSeq(operations) {
			ruleOf[operation] = roles
		}
	}
	return ruleOf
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
	tokens, ruleOf := tokensOfAllRoles(s.Client), byOperation(rules)
	for pattern, item := range rig.Document().Paths.Map() {
		for method, operation := range item.Operations() {
			roles, ruled := ruleOf[operation.OperationID]
			if !ruled {
				t.Errorf("%s has no rule in this test", operation.OperationID)
			}
			for role, token := range tokens {
				c := s.Client
				c.Token = token
				status, body := c.Call(method, regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, "7"), "")
				admitted := status != http.StatusUnauthorized && status != http.StatusForbidden
				if want := roles == "anyone" || slices.Contains(strings.Fields(roles), role); admitted != want || status >= 500 || strings.Contains(body, "there is no route") {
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
	s, f := rig.Start(t, "--log-level", "debug"), rig.NewFolder(t)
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
