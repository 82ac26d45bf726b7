package layout

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Every VM and pod downloads the agent, and each of a task's Slurm commands starts it.
func TestTheAgentLinksNoLibraryOfTheServer(t *testing.T) {
	list := exec.Command("go", "list", "-deps", module+"cmd/candor-agent")
	list.Env = append(os.Environ(), "GOOS=linux")
	out, err := list.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("found %q: %v", out, err)
	}
	forbidden := []string{"cloud.google.com/go/compute/apiv1", "google.golang.org/api", "k8s.io", "github.com/jackc", "github.com/getkin"}
	for linked := range strings.FieldsSeq(string(out)) {
		for _, folder := range forbidden {
			if isWithin(linked, folder) {
				t.Errorf("candor-agent links %s", linked)
			}
		}
	}
}
