package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/test/rig"
)

// submitterOf returns a submitter of the project "lab", who reaches the server directly and has named no project.
func submitterOf(s *rig.Server) rig.Client {
	ada := s.Client
	ada.URL = s.Direct
	ada.Token = s.NewToken("ada", "submitter", "lab")
	ada.Project = ""
	return ada
}

// connected is a command that waits under `candor connect`, so that a test can use its settings.
type connected struct {
	*rig.Process
	env map[string]string
}

func startConnected(t *testing.T, user rig.Client, env ...string) connected {
	t.Helper()
	cmd := user.CLI("connect", "--", "sh", "-c", "env; echo READY; exec sleep 600")
	cmd.Env = append(cmd.Env, env...)
	c := connected{Process: rig.Launch(t, cmd), env: map[string]string{}}
	rig.Eventually(t, "the command runs", func() bool { return strings.Contains(c.Stdout(), "READY\n") })
	for line := range strings.SplitSeq(c.Stdout(), "\n") {
		name, value, _ := strings.Cut(line, "=")
		c.env[name] = value
	}
	return c
}

// call makes a request as a client with the command's settings would. It returns the status, the body and any gRPC status.
func (c connected) call(method, address, contentType string, body io.Reader) string {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(rig.Must(os.ReadFile(c.env["SSL_CERT_FILE"])))
	proxy := http.ProxyURL(rig.Must(url.Parse(c.env["HTTPS_PROXY"])))
	transport := &http.Transport{Proxy: proxy, TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	request := rig.Must(http.NewRequestWithContext(context.Background(), method, address, body))
	request.Header.Set("Content-Type", contentType)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%s %s %v grpc=%s", response.Status, text, err, response.Trailer.Get("Grpc-Status"))
}

func TestConnectReachesTheServerAsTheCallerThroughARestart(t *testing.T) {
	t.Parallel()
	tlsFlags, authority := certificate(t)
	for name, flags := range map[string][]string{"plain": nil, "TLS": tlsFlags} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.Start(t, append(flags, "--no-local-node")...)
			admin := s.Client
			admin.URL = s.Direct
			create := admin.CLI("token", "create", "--user", "ada", "--role", "submitter", "--project", "lab")
			create.Env = append(create.Env, "CANDOR_CA_FILE="+authority)
			nobody := rig.Must(net.Listen("tcp", rig.Address()+":0"))
			_ = nobody.Close()
			ada := rig.Client{T: t, URL: "http://" + nobody.Addr().String() + "," + s.Direct, Token: strings.TrimSpace(rig.Run(t, create).Stdout)}
			c := startConnected(t, ada, "CANDOR_CA_FILE="+authority)
			equal(t, "the project", c.env["GOOGLE_CLOUD_PROJECT"], "lab")

			const jobs = "https://batch.googleapis.com/v1/projects/lab/locations/local/jobs"
			contains(t, c.call("GET", strings.Replace(jobs, "lab", "other", 1), "", nil), "403")
			s.Stop()
			answer := make(chan string)
			body, sending := io.Pipe()
			go func() { answer <- c.call("POST", jobs+"?job_id=late", "application/json", body) }()
			rig.Must(io.WriteString(sending, rig.Job("true")))
			_ = sending.Close()
			s.Restart()
			contains(t, <-answer, "200", "jobs/late")

			const name = "projects/lab/locations/local/jobs/late"
			getJob := fmt.Sprintf("\x00\x00\x00\x00%c\x0a%c%s", len(name)+2, len(name), name)
			contains(t, c.call("POST", "https://batch.googleapis.com/google.cloud.batch.v1.BatchService/GetJob", "application/grpc", strings.NewReader(getJob)), name, "grpc=0")
		})
	}
}

func TestConnectEndsAsItsCommandDoes(t *testing.T) {
	t.Parallel()
	s, temporary := rig.Start(t, "--no-local-node"), t.TempDir()
	ada := submitterOf(s)
	launch := func(command ...string) *rig.Process {
		cmd := ada.CLI(append([]string{"connect"}, command...)...)
		cmd.Env = append(cmd.Env, "TMPDIR="+temporary)
		cmd.Stdin = strings.NewReader("input\n")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // It must not have the tester's terminal.
		return rig.Launch(t, cmd)
	}
	equal(t, "the result", launch("sh", "-c", `cat; echo "$@" >&2; exit 7`, "sh", "", "--url").Wait(), rig.Result{Stdout: "input\n", Stderr: " --url\n", Code: 7})
	exits(t, launch("--", "no-such-program").Wait(), 127, "no-such-program")
	exits(t, launch("--", "/etc/passwd").Wait(), 126, "permission denied")
	bare := rig.NewFolder(t).Write("bare", `exit "$1"`)
	rig.Must(0, os.Chmod(bare, 0o700))
	exits(t, launch("--", bare, "5").Wait(), 5)
	exits(t, launch().Wait(), 2, "COMMAND is missing")
	exits(t, launch("--token", "wrong", "--", "true").Wait(), 2, "candor login")
	exits(t, launch("--", "sh", "-c", "kill -USR1 $$").Wait(), 128+int(syscall.SIGUSR1))
	exits(t, launch("--", "sh", "-c", "kill -TERM $$").Wait(), -1)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1} {
		p := launch("--", "sh", "-c", fmt.Sprintf("trap 'exit 9' %d; echo ready; while sleep 0.05; do :; done", signal))
		rig.Eventually(t, "the command runs", func() bool { return p.Stdout() != "" })
		p.Signal(signal)
		exits(t, p.Wait(), 9)
	}
	equal(t, "the files left", len(rig.Must(os.ReadDir(temporary))), 0)

	killed := launch("--", "sh", "-c", "echo $$; exec sleep 600")
	rig.Eventually(t, "the command runs", func() bool { return killed.Stdout() != "" })
	killed.Kill()
	rig.Eventually(t, "the command has ended too", func() bool { return !rig.Alive(strings.TrimSpace(killed.Stdout())) })
	rig.Eventually(t, "its files are gone", func() bool { return len(rig.Must(os.ReadDir(temporary))) == 0 })
}

// launchAtTerminal starts `candor connect` in the foreground of a new terminal, and returns that terminal's keyboard too.
func launchAtTerminal(t *testing.T, user rig.Client, command ...string) (*rig.Process, *os.File) {
	keyboard := rig.Must(os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0))
	t.Cleanup(func() { _ = keyboard.Close() })
	if err := unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	number := rig.Must(unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN))
	terminal := rig.Must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0))
	defer terminal.Close()

	connect := user.CLI(append([]string{"connect", "--"}, command...)...)
	cmd := exec.Command("env", append([]string{"--default-signal=INT"}, connect.Args...)...) // Tests that run in the background inherit it as ignored.
	cmd.Env = connect.Env
	cmd.Stdin = terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return rig.Launch(t, cmd), keyboard
}

func TestConnectLeavesTheTerminalToItsCommand(t *testing.T) {
	t.Parallel()
	ada := submitterOf(rig.Start(t, "--no-local-node"))
	const ctrlC = "\x03"
	const script = `trap 'echo interrupted' INT; trap exit TERM; read -r line </dev/tty; echo "$line"; while :; do sleep 0.05; done`
	for way, interrupt := range map[string]func(*rig.Process, *os.File){
		"Ctrl-C":    func(_ *rig.Process, keyboard *os.File) { rig.Must(keyboard.WriteString(ctrlC)) },
		"kill -INT": func(p *rig.Process, _ *os.File) { p.Signal(syscall.SIGINT) },
	} {
		p, keyboard := launchAtTerminal(t, ada, "sh", "-c", script)
		rig.Must(keyboard.WriteString("typed\n"))
		rig.Eventually(t, "the command has read the terminal", func() bool { return p.Stdout() != "" })
		interrupt(p, keyboard)
		rig.Eventually(t, way+" interrupts the command", func() bool { return strings.Contains(p.Stdout(), "interrupted") })
		equal(t, "the output after "+way, p.Stop().Stdout, "typed\ninterrupted\n")
	}

	p, keyboard := launchAtTerminal(t, ada, "setsid", "sh", "-c", "trap 'exit 9' INT; echo ready; while sleep 0.05; do :; done")
	rig.Eventually(t, "the command has left the process group", func() bool { return p.Stdout() != "" })
	rig.Must(keyboard.WriteString(ctrlC))
	exits(t, p.Wait(), 9)
}

func TestAJobSubmittedUnderConnectGetsTheUsersOwnSettings(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	cmd := s.CLI("connect", "--", rig.Program, "sbatch", "--parsable", "--output", "/dev/null", "--wrap", "env; "+rig.Program+" connect -- printenv GOOGLE_CLOUD_PROJECT | sed s/^/inner:/")
	cmd.Dir = rig.NewFolder(t).Path
	cmd.Env = append(cmd.Env, "JAVA_TOOL_OPTIONS=-Xmx1g")
	exits(t, rig.Run(t, cmd), 0)
	exits(t, s.Try("", "wait", "1"), 0)
	log := s.Do("logs", "1")
	contains(t, log, "JAVA_TOOL_OPTIONS=-Xmx1g\n", "inner:default\n")
	lacks(t, log, "candor-connect-")
}
