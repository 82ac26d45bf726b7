package terminal

import (
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/candor-batch/candor/internal/shared/stream"
)

func TestATerminalNeedsBothStreamsAndAlwaysHasASize(t *testing.T) {
	keyboard, device, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer device.Close()
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	if Find(null, device) != nil || Find(device, null) != nil || Find(strings.NewReader(""), device) != nil {
		t.Error("one stream passes for a terminal")
	}
	found := Find(device, device)
	if found == nil {
		t.Fatal("the terminal is not found")
	}
	if size := found.Size(); size != (stream.Size{Rows: 24, Columns: 80}) {
		t.Errorf("a terminal without a size has %+v", size)
	}
}
