package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

// Client is one user of a server. A copy may be given another token or scope.
type Client struct {
	T                 testing.TB
	URL, Token        string
	Project, Location string
}

// CLI returns a client command that has not been started.
func (c Client) CLI(args ...string) *exec.Cmd {
	cmd := Command(Program, args...)
	cmd.Env = append(cmd.Env, "CANDOR_URL="+c.URL, "CANDOR_TOKEN="+c.Token, "CANDOR_PROJECT="+c.Project, "CANDOR_LOCATION="+c.Location)
	return cmd
}

// Try runs a client command with some standard input.
func (c Client) Try(stdin string, args ...string) Result {
	c.T.Helper()
	cmd := c.CLI(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return Run(c.T, cmd)
}

// Do runs a client command that must succeed, and returns its output.
func (c Client) Do(args ...string) string {
	c.T.Helper()
	r := c.Try("", args...)
	if r.Code != 0 {
		c.T.Fatalf("candor %s: exit code %d\n%s%s", strings.Join(args, " "), r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

var plain = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

// Call makes a request, and returns the answer's status and body.
func (c Client) Call(method, path, body string) (int, string) {
	c.T.Helper()
	request := Must(http.NewRequest(method, c.URL+path, strings.NewReader(body)))
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := plain.Do(request)
	if err != nil {
		c.T.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(Must(io.ReadAll(response.Body)))
}

// Ask makes a request that must succeed, and decodes its answer.
func Ask[T any](c Client, method, path, body string) (answer T) {
	c.T.Helper()
	status, text := c.Call(method, path, body)
	if err := json.Unmarshal([]byte(text), &answer); status != http.StatusOK || err != nil {
		c.T.Fatalf("%s %s: %d %s (%v)", method, path, status, text, err)
	}
	return answer
}

// Get makes a GET request that must succeed, and decodes its answer.
func Get[T any](c Client, path string) T {
	c.T.Helper()
	return Ask[T](c, http.MethodGet, path, "")
}

// Post makes a change that must succeed.
func (c Client) Post(path, body string) {
	c.T.Helper()
	Ask[any](c, http.MethodPost, path, body)
}

// Parent is the path of the client's project and location in Google's API.
func (c Client) Parent() string { return "/v1/projects/" + c.Project + "/locations/" + c.Location }

// JobPath returns a job's path in Google's API. Put "/candor" before it for Candor's own API.
func (c Client) JobPath(id string) string { return c.Parent() + "/jobs/" + id }

// Submit creates a job.
func (c Client) Submit(id, file string) {
	c.T.Helper()
	c.Post(c.Parent()+"/jobs?jobId="+id, file)
}

// Apply applies a cluster file.
func (c Client) Apply(file string) {
	c.T.Helper()
	c.Post("/candor/v1/cluster:apply", file)
}

// NewToken makes a token.
func (c Client) NewToken(user, role, project string) string {
	c.T.Helper()
	body := fmt.Sprintf(`{"user": %q, "role": %q, "project": %q}`, user, role, project)
	return Ask[struct{ Token string }](c, http.MethodPost, "/candor/v1/tokens", strings.Replace(body, `, "project": ""`, "", 1)).Token
}

// Summary returns a job's current state and counts.
func (c Client) Summary(id string) model.JobSummary {
	c.T.Helper()
	return Get[model.JobSummary](c, "/candor"+c.JobPath(id)+":wait?timeout=0s")
}

// Await waits until a job is in a state, and fails if it finishes in another.
func (c Client) Await(id string, state model.JobState) (summary model.JobSummary) {
	c.T.Helper()
	defer c.explainFailure(id, c.T.Failed())
	Eventually(c.T, fmt.Sprintf("job %s is %s", id, state), func() bool {
		summary = c.Summary(id)
		return summary.State == state || summary.State.Finished()
	})
	if summary.State != state {
		c.T.Fatalf("job %s is %s, want %s", id, summary.State, state)
	}
	return summary
}

func (c Client) explainFailure(id string, failedBefore bool) {
	if c.T.Failed() && !failedBefore {
		const shown = 20_000
		log := c.Logs(id)
		c.T.Log(c.Try("", "why", id).Stdout, "the end of its log:\n", log[max(len(log)-shown, 0):])
	}
}

// Why returns a job's explanation.
func (c Client) Why(id string) model.Explanation {
	c.T.Helper()
	return Get[model.Explanation](c, "/candor"+c.JobPath(id)+":explain")
}

// AwaitBlockers waits until a job's blockers have just these codes.
func (c Client) AwaitBlockers(id string, want ...model.Code) (why model.Explanation) {
	c.T.Helper()
	defer c.explainFailure(id, c.T.Failed())
	slices.Sort(want)
	Eventually(c.T, fmt.Sprintf("job %s waits for %s", id, want), func() bool {
		why = c.Why(id)
		if why.State.Finished() {
			c.T.Fatalf("job %s is %s, and was to wait for %s", id, why.State, want)
		}
		var codes []model.Code
		for _, b := range why.Blockers {
			codes = append(codes, b.Code)
		}
		slices.Sort(codes)
		return slices.Equal(slices.Compact(codes), want)
	})
	return why
}

// Attempts returns every attempt of a job's tasks.
func (c Client) Attempts(id string) (all []model.Attempt) {
	c.T.Helper()
	token := ""
	for {
		page := Get[struct {
			Attempts      []model.Attempt
			NextPageToken string
		}](c, "/candor"+c.JobPath(id)+"/attempts?pageSize=1000&pageToken="+token)
		all = append(all, page.Attempts...)
		if page.NextPageToken == "" {
			return all
		}
		token = page.NextPageToken
	}
}

// Logs returns what a job's tasks have printed.
func (c Client) Logs(id string) string {
	c.T.Helper()
	var text strings.Builder
	cursor := ""
	for {
		page := Get[model.LogPage](c, "/candor"+c.JobPath(id)+"/logs?cursor="+cursor)
		for _, entry := range page.Entries {
			if entry.Stream != model.AgentLog {
				text.Write(entry.Data)
			}
		}
		if !page.More {
			return text.String()
		}
		cursor = page.Cursor
	}
}

// Events returns the descriptions of a job's status events, one on each line. For a
// task's events, add the rest of the task's path to the id.
func (c Client) Events(id string) (lines string) {
	c.T.Helper()
	resource := Get[struct {
		Status struct{ StatusEvents []model.Event }
	}](c, c.JobPath(id))
	for _, event := range resource.Status.StatusEvents {
		lines += event.Description + "\n"
	}
	return lines
}

// AwaitNode waits until a node is in a state.
func (c Client) AwaitNode(name string, state model.NodeState) (node model.Node) {
	c.T.Helper()
	Eventually(c.T, fmt.Sprintf("node %s is %s", name, state), func() bool {
		_, body := c.Call(http.MethodGet, "/candor/v1/nodes/"+name, "")
		node = model.Node{}
		return json.Unmarshal([]byte(body), &node) == nil && node.State == state
	})
	return node
}
