//go:build real

package console

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestAJobIsUpdatedAndSignalledFromItsPage(t *testing.T) {
	s := rig.Start(t)
	f := rig.NewFolder(t)
	s.Submit("train", rig.Job(`trap "exit 0" USR2; echo x > `+f.File("ready")+`; while :; do sleep 0.1; done`, "maxRunDuration: 1h"))
	f.AwaitLines("ready", 1)
	b := signedIn(s, s.Token)
	b.visit(jobPage + "train")
	b.press("Update")
	b.fill("Time limit in minutes, also of the tasks that run", "90")
	b.fill("Priority", "5")
	b.press("Yes, update")
	b.see("main", "Job is updated by admin: maxRunDuration from 1h to 1h30m, priority from 0 to 5.")

	b.press("Signal")
	b.fill("Signal", "USR2")
	b.press("Yes, send")
	s.Await("train", model.JobSucceeded)
}

func TestATokenGetsAUnixUserWhoseJobsOthersCannotCancel(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	b := signedIn(s, s.Token)
	b.visit("access")
	b.fill("User", "lovelace")
	b.fill("Unix user", "ada")
	b.press("Make token")
	b.see("main", "with the Unix user ada")
	b.audit("the tokens")

	ada := s.Client
	ada.Token = strings.TrimSpace(s.Do("token", "create", "--user", "ada", "--role", "submitter", "--unix-user", "ada"))
	ada.Submit("hers", rig.Job("true"))
	bob := signedIn(s, s.NewToken("bob", "submitter", ""))
	bob.expectErrors("status of 403")
	bob.visit(jobPage + "hers")
	bob.press("Cancel")
	bob.press("Yes, cancel")
	bob.see("body", "only that person or an admin may stop it")
}
