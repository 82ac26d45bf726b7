//go:build real

package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/gateway"
	"github.com/candor-batch/candor/test/rig"
)

// noMetadata keeps a node from looking for a real metadata server.
const noMetadata = "GCE_METADATA_HOST=127.0.0.1:1"

// toolsCluster is a server with one node, whose tasks find gsutil and gcloud.
type toolsCluster struct {
	*rig.Server
	ada rig.Client
	sdk string // the tools' folder, which any user can reach
}

func startToolsCluster(t *testing.T, agentEnv ...string) toolsCluster {
	program := rig.Must(filepath.EvalSymlinks(rig.Must(exec.LookPath("gcloud"))))
	sdk := rig.NewFolder(t).Path
	if err := syscall.Mount(filepath.Dir(filepath.Dir(program)), sdk, "", syscall.MS_BIND, ""); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(sdk, syscall.MNT_DETACH) })
	if err := syscall.Mount("", sdk, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""); err != nil {
		t.Fatal(err)
	}
	s := rig.Start(t, "--no-local-node")
	s.Apply("projects: [{name: lab, allow: {hostPaths: [/usr, /lib, /lib64, " + sdk + "]}}]")
	agent := s.AgentCommand("tools")
	agent.Env = append(agent.Env, append(agentEnv, "PATH="+sdk+"/bin:/usr/sbin:/usr/bin:/bin")...)
	rig.Launch(t, agent)
	s.AwaitNode("tools", model.NodeReady)
	return toolsCluster{s, member(s.Client, "ada", "lab"), sdk}
}

// inContainer returns a runnable that runs a script with the machine's own Python and the tools.
func (c toolsCluster) inContainer(script string) string {
	binds := `"/usr:/usr:ro", "/lib:/lib:ro", "` + c.sdk + `:/sdk:ro"`
	if _, err := os.Stat("/lib64"); err == nil {
		binds += `, "/lib64:/lib64:ro"`
	}
	return busyboxRunnable("PATH=/sdk/bin:$PATH; "+script, "volumes: ["+binds+"]")
}

func busyboxRunnable(script string, fields ...string) string {
	return "{container: {imageUri: candor-test/busybox, commands: [sh, -ec, " + strconv.Quote(script) + "], " + strings.Join(fields, ", ") + "}}"
}

func succeedsWithLog(c rig.Client, id string, settings ...string) string {
	c.T.Helper()
	c.Submit(id, rig.Job("", settings...))
	c.Await(id, model.JobSucceeded)
	return c.Logs(id)
}

func TestGooglesToolsReachBucketsFromScriptsAndContainers(t *testing.T) {
	t.Parallel()
	c := startToolsCluster(t, noMetadata)
	// The file is large enough for a resumable upload, and this HOME is closed to the project's user.
	const script = "set -e; seq 1 1500000 > big; gsutil -q cp big gs://candor-lab/big; gcloud storage cat gs://candor-lab/big | cmp - big"
	log := succeedsWithLog(c.ada, "script", runnables(rig.Script(script)), "environment: {variables: {HOME: /}}")
	const inContainer = "gsutil -q cp gs://candor-lab/big big; tail -n 1 big; gcloud storage cp big gs://candor-lab/copy"
	log += succeedsWithLog(c.ada, "container", runnables(c.inContainer(inContainer)))
	contains(t, log, "1500000\n")
	lacks(t, log, "WARNING")
	_, copied := c.ada.Call(http.MethodGet, "/storage/v1/b/candor-lab/o/copy?alt=media", "")
	equal(t, "the lines of the copy", strings.Count(copied, "\n"), 1_500_000)
}

func TestOnlyContainersWithANetworkReachTheStorageEndpoint(t *testing.T) {
	t.Parallel()
	c := startToolsCluster(t, noMetadata)
	c.Apply("projects: [{name: lab, allow: {privileged: true}}]")
	const reaches = `until wget -q -O /dev/null --header "Authorization: Bearer $CANDOR_STORAGE_KEY" $CANDOR_STORAGE_URL/storage/v1/b/candor-lab; do sleep 0.1; done; env`
	const doesNot = `test -z "$CANDOR_STORAGE_KEY$CLOUDSDK_CORE_REQUEST_REASON$BOTO_PATH"`
	inBackground := func(runnable string) string { return "{background: true, " + runnable[1:] }
	log := succeedsWithLog(c.ada, "networks", runnables(
		inBackground(busyboxRunnable("exec sleep 600", `options: "--init --name open"`)),
		inBackground(busyboxRunnable("exec sleep 600", `options: "--init --name closed"`, "blockExternalNetwork: true")),
		busyboxRunnable(reaches, `options: "--read-only"`),
		busyboxRunnable(reaches, `options: "--network host"`),
		busyboxRunnable(reaches, `options: "--network container:open"`),
		busyboxRunnable(doesNot, `options: "--network container:closed"`),
		busyboxRunnable(doesNot, `options: "--network none"`),
		busyboxRunnable(doesNot, "blockExternalNetwork: true"),
	))
	equal(t, "the keys that are masked", strings.Count(log, strings.Repeat("*", 32)), strings.Count(log, gateway.KeyPrefix))
	contains(t, log, "CANDOR_STORAGE_KEY="+gateway.KeyPrefix)
}

// fakeGoogle stands in for Google's token endpoint, its storage and a metadata server. A
// proxy leads to the first two. Each object holds the credentials with which it was read.
type fakeGoogle struct {
	proxy, metadata string
	authority       []byte
}

func startFakeGoogle(t *testing.T) fakeGoogle {
	authority := rig.Must(gateway.NewAuthority("storage.googleapis.com", "oauth2.googleapis.com"))
	hosts := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			gateway.Identity{Token: "from-key-file"}.ServeToken(w, r)
			return
		}
		if headers := fmt.Sprint(r.Header); strings.Contains(headers, "candor-") || strings.Contains(headers, "cdr") {
			t.Errorf("Google was sent a credential of Candor's for %s: %s", r.URL, headers)
		}
		content := r.Header.Get("Authorization") + "\n"
		if r.URL.Query().Get("alt") == "media" {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
			return
		}
		fmt.Fprintf(w, `{"bucket": "theirs", "name": "who", "generation": "1", "size": "%d", "contentType": "text/plain",
			"mediaLink": "https://storage.googleapis.com/download/storage/v1/b/theirs/o/who?alt=media"}`, len(content))
	}))
	hosts.TLS = authority.TLSConfig()
	hosts.TLS.NextProtos = nil
	hosts.StartTLS()
	t.Cleanup(hosts.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far := rig.Must(net.Dial("tcp", hosts.Listener.Addr().String()))
		defer far.Close()
		near, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			defer near.Close()
			_, _ = io.Copy(near, far)
		}()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	metadata := httptest.NewServer(http.HandlerFunc(gateway.Identity{Project: "cloud", Token: "from-machine"}.ServeMetadata))
	t.Cleanup(metadata.Close)
	return fakeGoogle{proxy: proxy.URL, metadata: metadata.Listener.Addr().String(), authority: authority.PEM()}
}

// readsBoth reads one of Google's objects with each tool, and then writes to one of Candor's buckets.
const readsBoth = `echo gsutil $(gsutil cat gs://theirs/who); echo gcloud $(gcloud storage cat gs://theirs/who); echo | gsutil -q cp - gs://candor-lab/done`

func TestAJobsOwnCredentialsStillReachGoogle(t *testing.T) {
	t.Parallel()
	google, f := startFakeGoogle(t), rig.NewFolder(t)
	authority := f.Write("google.pem", string(google.authority))
	c := startToolsCluster(t, noMetadata, "SSL_CERT_FILE="+authority)
	key := rig.Must(x509.MarshalPKCS8PrivateKey(rig.Must(rsa.GenerateKey(rand.Reader, 2048))))
	keyFile := f.Write("key.json", string(rig.Must(json.Marshal(map[string]string{
		"type": "service_account", "client_id": "1", "client_email": "robot@cloud.iam.gserviceaccount.com", "private_key_id": "1",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), "token_uri": "https://oauth2.googleapis.com/token",
	}))))
	env := fmt.Sprintf("environment: {variables: {GOOGLE_APPLICATION_CREDENTIALS: %s, https_proxy: %q, CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE: %s}}",
		keyFile, google.proxy, f.Write("own.pem", string(google.authority)))
	const activate = "set -e; gcloud auth activate-service-account --key-file $GOOGLE_APPLICATION_CREDENTIALS; "
	log := succeedsWithLog(c.ada, "own", runnables(rig.Script(activate+readsBoth)), env)
	contains(t, log, "gsutil Bearer from-key-file\n", "gcloud Bearer from-key-file\n")

	// With a configuration of its own, gsutil goes straight to Google, and must not take the stand-in account there.
	boto := f.Write("own.boto", "")
	direct := "env -u CLOUDSDK_CORE_REQUEST_REASON BOTO_CONFIG=" + boto + " gsutil cat gs://theirs/who"
	equal(t, "the credentials", succeedsWithLog(c.ada, "direct", runnables(rig.Script(direct)), env), "\n")
}

func TestAMachinesAccountStillReachesGoogle(t *testing.T) {
	t.Parallel()
	google := startFakeGoogle(t)
	authority := rig.NewFolder(t).Write("google.pem", string(google.authority))
	c := startToolsCluster(t, "GCE_METADATA_HOST="+google.metadata, "SSL_CERT_FILE="+authority, "HTTPS_PROXY="+google.proxy)
	log := succeedsWithLog(c.ada, "machine", runnables(rig.Script("set -e; "+readsBoth)))
	contains(t, log, "gsutil Bearer from-machine\n", "gcloud Bearer from-machine\n")
}
