package pseudoterm

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/shared/stream"
)

func TestATerminalIsPrivateSizedAndReadToItsEnd(t *testing.T) {
	master, commandEnd, err := Open(stream.Size{Rows: 30, Columns: 100})
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	if info, err := commandEnd.Stat(); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the terminal is %v (%v), want its owner's alone", info, err)
	}
	if size, err := unix.IoctlGetWinsize(int(commandEnd.Fd()), unix.TIOCGWINSZ); err != nil || size.Row != 30 || size.Col != 100 {
		t.Errorf("the size is %+v (%v)", size, err)
	}

	_ = master.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, err := master.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past its deadline gives %v", err)
	}
	_ = master.SetReadDeadline(time.Time{})

	_, _ = commandEnd.WriteString("last words\n")
	_ = commandEnd.Close()
	var screen strings.Builder
	if _, err := io.Copy(&screen, master); err != nil || screen.String() != "last words\r\n" {
		t.Errorf("read %q (%v)", screen.String(), err)
	}
}
