package rig

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

// Laptop is a submitter's own machine, which shares neither files nor a network with the cluster.
// Its checks are the same for every kind of node.
type Laptop struct {
	Host
	client Client
}

const trainingScript = `import os, sys
assert not os.path.exists("secret.env"), "an ignored file was sent"
gpus = os.environ["CANDOR_DEVICES"].split(",")
os.makedirs("results/last run")
with open("results/last run/loss.txt", "w") as result:
    print(sys.argv[1:], "on", len(gpus), "GPU", file=result)
print("trained")
`

// NewLaptop makes a laptop with some code in its home. It reaches the server through a load balancer.
func NewLaptop(t testing.TB, server *Server) Laptop {
	t.Helper()
	l := Laptop{Host: NewHost(t, string(server.Folder)), client: server.Client}
	l.client.URL = l.Balancer(server.Direct)
	l.client.Token = server.NewToken("ada", "submitter", server.Project)
	l.Files().Write("train.py", trainingScript)
	l.Files().Write(".gitignore", "*.env\n")
	l.Files().Write("secret.env", "KEY=1\n")
	return l
}

// do runs a client command that must succeed, and returns its output.
func (l Laptop) do(stdin string, args ...string) string {
	l.t.Helper()
	cmd := l.Inside(l.client.CLI(args...))
	cmd.Stdin = strings.NewReader(stdin)
	result := Run(l.t, cmd)
	if result.Code != 0 {
		l.t.Fatalf("candor %s: exit code %d\n%s%s", strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

func (l Laptop) expect(what, got, want string) {
	l.t.Helper()
	if got != want {
		l.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// CheckOneLine runs the line of the README.
func (l Laptop) CheckOneLine() {
	l.t.Helper()
	printed := l.do("", "run", "--gpus", "1", "--upload", ".", "--output", "results/**", "--", "python3", "train.py", "--lr", "0.01")
	l.expect("what the task printed", printed, "trained\n")
	result, err := os.ReadFile(l.Files().File("results/last run/loss.txt"))
	if err != nil {
		l.t.Fatal(err)
	}
	l.expect("the result", string(result), "['--lr', '0.01'] on 1 GPU\n")
}

var servedPort = regexp.MustCompile(`port (\d+)`)

// CheckSteppingInside starts a web server in a task. It leaves a file there with exec, and reads it through a forwarded port.
func (l Laptop) CheckSteppingInside(flags ...string) {
	l.t.Helper()
	submit := append([]string{"submit", "--name", "notebook", "--upload", "."}, flags...)
	l.do("", append(submit, "--", "python3", "-u", "-m", "http.server", "--bind", "127.0.0.1", "0")...)
	var port []string
	Eventually(l.t, "the task listens", func() bool {
		if l.client.Summary("notebook").State.Finished() {
			l.t.Fatal(l.client.Do("why", "notebook"), l.client.Logs("notebook"))
		}
		port = servedPort.FindStringSubmatch(l.client.Logs("notebook"))
		return port != nil
	})

	const note = "any\x00bytes\r\n\xff"
	l.expect("what exec printed", l.do(note, "exec", "notebook", "--", "sh", "-c", "cat > note; cat .gitignore"), "*.env\n")

	forward := Launch(l.t, l.Inside(l.client.CLI("port-forward", "notebook", "8888:"+port[1])))
	Eventually(l.t, "the port is forwarded", func() bool {
		return forward.Exited() || strings.Contains(forward.Stdout()+forward.Stderr(), "127.0.0.1:8888")
	})
	page := Run(l.t, l.Inside(Command("curl", "--silent", "--show-error", "http://127.0.0.1:8888/note")))
	l.expect("the page", page.Stdout+page.Stderr, note)

	l.do("", "cancel", "notebook")
	forward.Wait()
	l.client.Await("notebook", model.JobCancelled)
}

// CheckSlurm runs a step outside any job, and another within an allocation.
func (l Laptop) CheckSlurm() {
	l.t.Helper()
	l.expect("what srun printed", l.do("in a pipe\n", "srun", "cat"), "in a pipe\n")
	l.expect("what salloc printed", l.do("", "salloc", Program, "srun", "sh", "-c", "echo rank $SLURM_PROCID"), "rank 0\n")
}
