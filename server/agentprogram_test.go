package server

import (
	"errors"
	"os"
	"testing"
)

func TestMachinesGetTheServersAgentAfterItsFileIsOverwritten(t *testing.T) {
	path := t.TempDir() + "/candor-agent"
	writeErr := os.WriteFile(path, []byte("this version"), 0o600)
	program, err := os.Open(path)
	if err := errors.Join(writeErr, err); err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	s := &server{Config: &Config{AgentProgram: program, NoLocalNode: true}}
	s.copyAgentProgram()
	defer s.agentCopy.Close()

	writeErr = os.WriteFile(path, []byte("the next"), 0o600)
	served, err := os.ReadFile(s.agentProgramPath())
	if err := errors.Join(writeErr, err); err != nil || string(served) != "this version" {
		t.Errorf("got %q, %v", served, err)
	}
}
