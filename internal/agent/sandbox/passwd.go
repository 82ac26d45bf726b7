package sandbox

import (
	"fmt"
	"os"
	"strings"
)

const passwdFile = "/etc/passwd"

// Account is a user whom the node does not know. Programs such as whoami and ssh-keygen fail for one.
type Account struct {
	Name     string
	UID, GID int
}

func (s *Sandbox) passwdCopy() string { return s.dir + "/passwd" }

// writePasswd copies the node's file, and adds the job's user. Its home is the job's own /tmp.
func (s *Sandbox) writePasswd() error {
	account := s.spec.Account
	if account == nil {
		return nil
	}
	text, err := os.ReadFile(passwdFile)
	if err != nil {
		return err
	}
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	home := s.TmpDir()
	if strings.ContainsAny(home, ":\n") {
		home = "/"
	}
	text = fmt.Appendf(text, "%s:*:%d:%d::%s:/bin/sh\n", account.Name, account.UID, account.GID, home)
	if err := os.WriteFile(s.passwdCopy(), text, 0o600); err != nil {
		return err
	}
	return os.Chmod(s.passwdCopy(), 0o644) //nolint:gosec // All users read this file, whatever the agent's umask.
}
