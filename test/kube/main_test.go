//go:build real

package kube

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

const (
	busybox = "candor-test/busybox:1"
	small   = "computeResource: {cpuMilli: 10, memoryMib: 16}"
	node    = "candor-node"
)

var hostIP = os.Getenv("CANDOR_RIG_HOST_IP")

func TestMain(m *testing.M) {
	if hostIP == "" || !strings.HasPrefix(os.Getenv("KUBECONFIG"), os.Getenv("CANDOR_RIG_DIR")+"/kubeconfig") {
		fmt.Fprintln(os.Stderr, "these tests change their cluster, and run under scripts/with-kube only")
		os.Exit(1)
	}
	_ = flag.Set("test.parallel", "5") // they mostly wait
	// Pods run the server's candor-agent, in images that have no C library.
	_ = os.Setenv("CGO_ENABLED", "0")
	_ = os.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -race=false")
	os.Exit(rig.Main(m))
}

func run(t testing.TB, stdin, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, output, &complaints)
	}
	return string(output)
}

// pool is a server with a namespace of its own, in which it has the role of deploy/kubernetes.
type pool struct {
	*rig.Server
	namespace, kubeconfig string
}

var namespaces atomic.Int32

func startPool(t testing.TB, settings ...string) pool {
	t.Helper()
	p := startPoolWith(t)
	p.configure(settings...)
	return p
}

// startPoolWith takes flags for the server, and applies no pool yet.
func startPoolWith(t testing.TB, flags ...string) pool {
	t.Helper()
	p := pool{Server: rig.Start(t, append(flags, "--listen", hostIP+":0", "--no-local-node", "--cloud-poll", "500ms")...), namespace: fmt.Sprint("pool-", namespaces.Add(1))}
	p.Location = "k8s"
	role := strings.ReplaceAll(string(rig.Must(os.ReadFile("../../deploy/kubernetes/pool.yaml"))), ": batch", ": "+p.namespace)
	p.create(role)
	admin := string(rig.Must(os.ReadFile(os.Getenv("KUBECONFIG"))))
	p.kubeconfig = rig.NewFolder(t).Write("kubeconfig", strings.Replace(admin, "user: {token:", `user: {as: "system:serviceaccount:candor:candor", token:`, 1))
	p.kubectl("wait", "--for=create", "serviceaccount/default")
	awaitRight(t, p.namespace, "yes")
	return p
}

// mayServers is what Kubernetes says of a right of the servers' account: yes or no.
func mayServers(t testing.TB, question string) string {
	t.Helper()
	asking := rig.Command("kubectl", strings.Fields("auth can-i --as system:serviceaccount:candor:candor "+question)...)
	return strings.TrimSpace(rig.Run(t, asking).Stdout)
}

// awaitRight waits for the authorizer, which learns of a role binding some time after it is stored.
func awaitRight(t testing.TB, namespace, answer string) {
	t.Helper()
	rig.Eventually(t, "Kubernetes says "+answer+" to pods in "+namespace, func() bool { return mayServers(t, "create pods -n "+namespace) == answer })
}

// configure applies the pool with some settings in YAML.
func (p pool) configure(settings ...string) {
	p.T.Helper()
	text := strings.Join(settings, ", ")
	if !strings.Contains(text, "image: ") {
		text = "image: " + busybox + ", " + text
	}
	p.Apply(fmt.Sprintf("pools: [{name: k8s, locations: [k8s, us-central1], kubernetes: {kubeconfig: %s, namespace: %s, %s}}]", p.kubeconfig, p.namespace, text))
}

func (p pool) kubectl(args ...string) string {
	p.T.Helper()
	return run(p.T, "", "kubectl", append([]string{"-n", p.namespace}, args...)...)
}

func (p pool) create(objects string) {
	p.T.Helper()
	run(p.T, objects, "kubectl", "-n", p.namespace, "create", "-f", "-")
}

func (p pool) pods() []corev1.Pod {
	p.T.Helper()
	var list corev1.PodList
	if err := json.Unmarshal([]byte(p.kubectl("get", "pods", "-o", "json")), &list); err != nil {
		p.T.Fatal(err)
	}
	return list.Items
}

func (p pool) awaitNoPods() {
	p.T.Helper()
	rig.Eventually(p.T, "no pod is left", func() bool { return len(p.pods()) == 0 })
}

func (p pool) awaitLog(id, text string) {
	p.T.Helper()
	rig.Eventually(p.T, "job "+id+" prints "+text, func() bool {
		if p.Summary(id).State == model.JobFailed {
			p.T.Fatal(p.Do("why", id))
		}
		return strings.Contains(p.Logs(id), text)
	})
}

// failure waits for a job to fail, once and for this cause.
func (p pool) failure(id string, cause model.Cause, exitCode int, said ...string) model.Failure {
	p.T.Helper()
	p.Await(id, model.JobFailed)
	failures := p.Why(id).Failures
	if len(failures) != 1 || failures[0].Cause != cause || failures[0].ExitCode != exitCode {
		p.T.Fatalf("job %s has the failures %+v, want one %s with %d", id, failures, cause, exitCode)
	}
	contains(p.T, failures[0].Message, said...)
	return failures[0]
}

// offer gives the node some of a device, as a device plugin would.
func offer(t testing.TB, resource string, count int) {
	t.Helper()
	amount := fmt.Sprintf(`{%q: "%d"}`, resource, count)
	run(t, "", "kubectl", "patch", "node", node, "--subresource=status", "-p", `{"status": {"capacity": `+amount+`, "allocatable": `+amount+`}}`)
}

// makeImage imports BusyBox as a script has changed it. There, `add` copies programs of
// this machine with their libraries.
func makeImage(t testing.TB, name, script string) {
	t.Helper()
	run(t, "", "bash", "-euc", `
		mkdir "$1/root" && cd "$1/root" && tar -xf "$CANDOR_RIG_DIR/busybox.tar"
		add() { for p; do rm -f "bin/${p##*/}"; cp -L "$p" bin/; ldd "$p" | grep -o '/[^ ]*' | xargs cp -L --parents -t .; done; }
		`+script+`
		tar -cf ../image.tar . && import-image "$2" ../image.tar`, "bash", t.TempDir(), name)
}

func runnables(list ...string) string { return "runnables: [" + strings.Join(list, ", ") + "]" }

// container is a runnable in YAML that runs a script in BusyBox.
func container(script, options string, fields ...string) string {
	return fmt.Sprintf("{container: {imageUri: %q, entrypoint: sh, commands: [-c, %q], options: %q}, %s}", busybox, script, options, strings.Join(fields, ", "))
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func numbers(b model.Blocker) string {
	text := b.Resource
	if b.Needed != nil {
		text += fmt.Sprint(" needs ", *b.Needed)
	}
	if b.Available != nil {
		text += fmt.Sprint(" has ", *b.Available)
	}
	return text
}
