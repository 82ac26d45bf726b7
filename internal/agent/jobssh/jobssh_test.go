package jobssh

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// job returns an assignment for node 0 of a job whose nodes are all on loopback.
func job(t *testing.T, id int64, names ...string) agentproto.Assignment {
	t.Helper()
	a := agentproto.Assignment{Attempt: model.AttemptID{Job: id}, SSHSeed: bytes.Repeat([]byte{byte(id)}, 32)}
	for i, name := range names {
		address := fmt.Sprint("127.0.0.", i+2)
		listener, err := net.Listen("tcp", address+":0")
		if err != nil {
			t.Fatal(err)
		}
		a.Hosts = append(a.Hosts, agentproto.Host{Name: name, Address: address, SSHPort: listener.Addr().(*net.TCPAddr).Port})
		listener.Close()
	}
	return a
}

func dial(h agentproto.Host) (string, error) {
	conn, err := net.Dial("tcp", net.JoinHostPort(h.Address, strconv.Itoa(h.SSHPort)))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

func greeter(greeting string) Launcher {
	return func(_ []string, conn *os.File) (<-chan struct{}, error) {
		done := make(chan struct{})
		close(done)
		_, err := conn.WriteString(greeting)
		return done, err
	}
}

func TestAJobsTasksShareThePortUntilTheLastLeaves(t *testing.T) {
	var node Node
	a := job(t, 1, "a")
	first, second := &Member{node: &node}, &Member{node: &node}
	if err := errors.Join(node.add(first, &a), node.add(second, &a)); err != nil {
		t.Fatal(err)
	}
	expect := func(want string) {
		t.Helper()
		if got, err := dial(a.Hosts[0]); got != want || err != nil {
			t.Errorf("the port answers %q, %v; want %q", got, err, want)
		}
	}
	ending := func([]string, *os.File) (<-chan struct{}, error) { return nil, errors.New("the task is ending") }

	first.Serve(ending)
	expect("candor cannot start sshd: the task is ending\r\n")
	second.Serve(greeter("second"))
	expect("second")
	first.Serve(greeter("first"))
	expect("first")
	node.remove(first)
	node.remove(first)
	expect("second")
	node.remove(second)
	if _, err := dial(a.Hosts[0]); err == nil {
		t.Error("the port is open after the last task has left")
	}
}

func TestABusyPortIsNamed(t *testing.T) {
	var node Node
	a := job(t, 1, "a")
	holder := &Member{node: &node}
	if err := node.add(holder, &a); err != nil {
		t.Fatal(err)
	}
	defer node.remove(holder)
	a.Attempt.Job = 2
	err := node.add(&Member{node: &node}, &a)
	if err == nil || !strings.Contains(err.Error(), fmt.Sprint("port ", a.Hosts[0].SSHPort)) {
		t.Errorf("got %v, want an error that names the port", err)
	}
}

func TestKeysFollowFromTheSeedAlone(t *testing.T) {
	keys := func(fill byte) map[string]string {
		files, err := keyFiles(bytes.Repeat([]byte{fill}, 32))
		if err != nil {
			t.Fatal(err)
		}
		return files
	}
	one, again, other := keys(1), keys(1), keys(2)
	for _, name := range []string{authorizedKeysFile, knownHostsFile} {
		if one[name] != again[name] || one[name] == other[name] {
			t.Errorf("%s: %q and %q from one seed, %q from another", name, one[name], again[name], other[name])
		}
	}
	if strings.HasSuffix(one[knownHostsFile], one[authorizedKeysFile]) {
		t.Error("the host key is the user's key")
	}
}

func TestNamesStayTextInTheSettings(t *testing.T) {
	for _, host := range []agentproto.Host{
		{Name: "a\n  ProxyCommand x", Address: "127.0.0.1", SSHPort: 2222},
		{Name: "*", Address: "127.0.0.1", SSHPort: 2222},
		{Name: "a", Address: "127.0.0.1 b", SSHPort: 2222},
		{Name: "a", Address: "127.0.0.1"},
	} {
		if _, _, err := clientConfig("/d", &agentproto.Assignment{Hosts: []agentproto.Host{host}}); err == nil {
			t.Errorf("%+v was accepted", host)
		}
	}
	if _, err := serverConfig("/d", "root", map[string]string{"HOME": "/a\nPermitEmptyPasswords yes"}); err == nil {
		t.Error("a variable with a line break was accepted")
	}
}

func TestJoinWithoutAKeyLeavesNothing(t *testing.T) {
	a := job(t, 1, "a")
	a.SSHSeed = nil
	dir := filepath.Join(t.TempDir(), "ssh")
	if _, err := new(Node).Join(t.Context(), Config{Assignment: &a, Dir: dir}); err == nil || !strings.Contains(err.Error(), "permissiveSsh") {
		t.Errorf("got %v, want an error that names permissiveSsh", err)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
}
