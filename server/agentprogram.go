package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
)

// agentProgramPath is where this process can open the program that machines download, with a read position of its own.
func (c *Config) agentProgramPath() string {
	return fmt.Sprint("/proc/self/fd/", cmp.Or(c.agentCopy, c.AgentProgram).Fd())
}

// copyAgentProgram keeps downloads true to their checksum if an upgrade writes over the open file, as cp does.
// With a local node there is no need, because Linux lets nobody write to a program that is running.
func (s *server) copyAgentProgram() {
	if !s.NoLocalNode {
		return
	}
	copied, err := namelessCopy(s.agentProgramPath())
	if err != nil {
		s.Logger.Info("machines download candor-agent from the installed file, so restart the server after overwriting that", "error", err)
		return
	}
	s.agentCopy = copied
	s.onStop(copied.Close)
}

// namelessCopy copies a file to a temporary one, which is gone once it is closed.
func namelessCopy(path string) (*os.File, error) {
	original, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer original.Close()
	copied, err := os.CreateTemp("", "candor-agent-")
	if err != nil {
		return nil, err
	}
	err = os.Remove(copied.Name())
	if err == nil {
		_, err = io.Copy(copied, original)
	}
	if err != nil {
		return nil, errors.Join(err, copied.Close())
	}
	return copied, nil
}
