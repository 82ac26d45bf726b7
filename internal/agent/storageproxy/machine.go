package storageproxy

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/shared/gateway"
)

const (
	// standInToken is what the stand-in account hands out. It opens nothing, so tools may cache it in a shared HOME.
	standInToken = "candor-no-credentials"
	metadataName = "metadata.google.internal"
	metadataIP   = "169.254.169.254"
	// probeTimeout is shorter than the time for which gcloud waits for a metadata server.
	probeTimeout = 2 * time.Second
	productFile  = "/sys/class/dmi/id/product_name"
)

// machine knows whether the node has a Google account of its own, which its tasks must go on using.
type machine struct {
	address string // of its metadata server, if it has one
	// isNamed says that the address is from the agent's variables, which tasks do not get.
	isNamed   bool
	isGoogles bool
	// hasAccount asks the metadata server, once.
	hasAccount func() bool
	isFound    atomic.Bool // hasAccount has returned true
}

func thisMachine() *machine {
	product, _ := os.ReadFile(productFile) // Not every machine has the file.
	return newMachine(cmp.Or(os.Getenv("GCE_METADATA_HOST"), os.Getenv("GCE_METADATA_ROOT")), string(product))
}

func newMachine(named, product string) *machine {
	m := &machine{address: cmp.Or(named, metadataName), isNamed: named != ""}
	if !m.isNamed && strings.HasPrefix(product, "Google") {
		m.isGoogles = true
		m.address = metadataIP
	}
	m.hasAccount = sync.OnceValue(func() bool {
		m.isFound.Store(m.probe())
		return m.isFound.Load()
	})
	return m
}

func (m *machine) probe() bool {
	request, err := http.NewRequest(http.MethodGet, "http://"+m.address+"/computeMetadata/v1/instance/service-accounts/default/email", nil)
	if err != nil {
		return false
	}
	request.Header.Set("Metadata-Flavor", "Google")
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: probeTimeout}
	answer, err := client.Do(request)
	if err != nil { // In a new pod, Google's metadata server may take some seconds to answer.
		return m.isGoogles && !errors.Is(err, syscall.ENETUNREACH)
	}
	defer answer.Body.Close()
	if m.isGoogles {
		return answer.StatusCode != http.StatusNotFound
	}
	return answer.StatusCode == http.StatusOK && answer.Header.Get("Metadata-Flavor") == "Google"
}

// toolsFindAccount reports whether a task's tools find an account without help. A machine that
// does not look like Google's is not asked until one of those tools would have asked it anyway.
func (m *machine) toolsFindAccount() bool {
	if m.isGoogles {
		return m.hasAccount()
	}
	return !m.isNamed && m.isFound.Load()
}

// serveMetadata offers the stand-in account, unless the machine has a real one. It holds no secret, so anyone may ask.
func (m *machine) serveMetadata(w http.ResponseWriter, r *http.Request) {
	project, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, gateway.MetadataPath), "/")
	target := *r.URL
	target.Path = "/" + path
	if m.hasAccount() {
		// The tool must ask for itself. An answer passed on by the node would get round a firewall that keeps tasks from that account.
		http.Redirect(w, r, "http://"+m.address+target.RequestURI(), http.StatusTemporaryRedirect)
		return
	}
	identity := gateway.Identity{Project: project, Token: standInToken}
	// gsutil needs no account, and would prefer one that is listed as "default" to some kinds of a job's own credentials.
	if strings.HasSuffix(strings.TrimSuffix(path, "/"), "/service-accounts") && r.URL.RawQuery == "" {
		w.Header().Set("Metadata-Flavor", "Google")
		w.Header().Set("Content-Type", "application/text")
		_, _ = io.WriteString(w, identity.Account()+"/\n")
		return
	}
	inner := r.WithContext(r.Context())
	inner.URL = &target
	identity.ServeMetadata(w, inner)
}
