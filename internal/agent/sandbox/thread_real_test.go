//go:build real

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// threadState describes what a process would inherit from the calling thread.
func threadState() (string, error) {
	namespace, linkErr := os.Readlink("/proc/thread-self/ns/mnt")
	noNewPrivileges, prctlErr := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	umask := unix.Umask(0)
	unix.Umask(umask)
	return fmt.Sprint(namespace, noNewPrivileges, umask), errors.Join(linkErr, prctlErr)
}

func TestAHelperTakesACallInTheSameStateAsItsThread(t *testing.T) {
	thread, err := NewThread()
	if err != nil {
		t.Fatal(err)
	}
	defer thread.Stop()
	if err := thread.Do(Confine); err != nil {
		t.Fatal(err)
	}
	thread.addHelper(Confine)

	var outer, inner string
	err = thread.Do(func() (outerErr error) {
		outer, outerErr = threadState()
		// The inner call can only run on the other thread.
		return errors.Join(outerErr, thread.Do(func() (innerErr error) {
			inner, innerErr = threadState()
			return innerErr
		}))
	})
	if err != nil || inner != outer {
		t.Errorf("one thread has %q and the other %q: %v", outer, inner, err)
	}
}
