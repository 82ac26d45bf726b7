//go:build real

package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
)

func TestMain(m *testing.M) {
	if os.Args[0] == "fake-compute" {
		main()
		return
	}
	m.Run()
}

func TestKillingTheProgramEndsItsVMs(t *testing.T) {
	program := exec.CommandContext(t.Context(), "/proc/self/exe")
	program.Args = []string{"fake-compute", "--listen", "127.0.0.1:0"}
	program.Stderr = os.Stderr
	output, err := program.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := program.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = program.Wait() }() // It is killed.
	defer func() { _ = program.Process.Kill() }()
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	url := strings.TrimSpace(strings.TrimPrefix(line, "fake-compute is listening on"))
	mark := uuid.NewString()
	response, err := http.Post(url+"/compute/v1/projects/lab/zones/us-central1-a/instances", "application/json", strings.NewReader(fmt.Sprintf(`{
		"name": "a", "machineType": "zones/us-central1-a/machineTypes/e2-small", "networkInterfaces": [{}],
		"disks": [{"boot": true, "initializeParams": {"sourceImage": "global/images/debian-12"}}],
		"metadata": {"items": [{"key": "startup-script", "value": "#!/bin/bash\nexec -a %s sleep 1000"}]}}`, mark)))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()

	awaitProcess(t, mark, true)
	if err := program.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	awaitProcess(t, mark, false)
}

func awaitProcess(t *testing.T, name string, exists bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for processExists(name) != exists {
		if time.Now().After(deadline) {
			t.Fatalf("the VM's process exists: %t", !exists)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func processExists(name string) bool {
	paths, _ := filepath.Glob("/proc/*/cmdline") // The pattern is valid.
	return slices.ContainsFunc(paths, func(path string) bool {
		command, _ := os.ReadFile(path) // The process may have ended.
		return strings.HasPrefix(string(command), name)
	})
}
