package devices

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

//go:embed codes.yaml
var builtInCodes []byte

const maxCodesFileBytes = 1 << 20

type severity string

const (
	serious   severity = "serious"   // sets the device aside at once
	transient severity = "transient" // passes by itself
	harmless  severity = "harmless"  // is caused by a program, or is only a notice
)

// fault is a code and its meaning.
type fault struct {
	Code     string
	Message  string
	Severity severity
}

// codes holds faults by codeKey.
type codes map[string]fault

// codeKey normalises a code, so that "Xid 79" equals "XID-79" and "0x80cd8008" equals "80CD8008".
func codeKey(code string) string {
	key := strings.ToLower(strings.TrimSpace(code))
	if number, isXid := strings.CutPrefix(key, "xid"); isXid {
		return "xid " + strings.TrimLeft(number, " -_:")
	}
	return strings.TrimPrefix(key, "0x")
}

// loadCodes returns the built-in codes, extended and overridden by the operator's file if there is one.
func loadCodes(operatorFile string) (codes, error) {
	c := codes{}
	if err := c.add(builtInCodes); err != nil {
		return nil, err
	}
	if operatorFile == "" {
		return c, nil
	}
	file, err := os.Open(operatorFile)
	if err != nil {
		return nil, fmt.Errorf("read fault codes: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxCodesFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read fault codes from %s: %w", operatorFile, err)
	}
	if err := c.add(data); err != nil {
		return nil, fmt.Errorf("read fault codes from %s: %w", operatorFile, err)
	}
	return c, nil
}

func (c codes) add(data []byte) error {
	if len(data) > maxCodesFileBytes {
		return fmt.Errorf("larger than the limit of %d bytes", maxCodesFileBytes)
	}
	root, err := syntax.Parse(data, "a meaning for each code")
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for i := range root.Children {
		entry := &root.Children[i]
		key := codeKey(entry.Key)
		f, err := readFault(entry)
		if err == nil && seen[key] {
			err = errors.New("it is listed twice")
		}
		if err != nil {
			return fmt.Errorf("line %d: %s: %w", entry.Line, syntax.Quote(entry.Key), err)
		}
		seen[key] = true
		c[key] = f
	}
	return nil
}

// readFault reads a code's meaning, which is a message or an object with a message and a severity.
func readFault(entry *syntax.Node) (fault, error) {
	fields := map[string]*syntax.Node{"message": entry}
	if entry.Kind != syntax.Scalar {
		var err error
		fields, err = readFields(entry, "message", "severity")
		if err != nil {
			return fault{}, err
		}
	}
	given := severity(strings.ToLower(text(fields["severity"])))
	f := fault{Message: text(fields["message"]), Severity: cmp.Or(given, serious)}
	switch {
	case f.Message == "":
		return f, errors.New("it needs a message")
	case f.Severity != serious && f.Severity != transient && f.Severity != harmless:
		return f, fmt.Errorf("its severity is %q, not serious, transient or harmless", f.Severity)
	}
	return f, nil
}

// explain looks a code up. One that is not listed is serious, and is described
// in the device's own words if it gave any.
func (c codes) explain(code, ownWords string) fault {
	f, listed := c[codeKey(code)]
	if !listed {
		f = fault{Severity: serious, Message: cmp.Or(oneLine(ownWords), "a fault with no listed meaning")}
	}
	f.Code = code
	return f
}

// recordOn marks a device with the fault, unless it already has one that is at least as severe.
func (f fault) recordOn(d *model.DeviceReport) {
	if !f.isWorseThan(d) {
		return
	}
	d.Healthy = false
	d.Code = f.Code
	d.Message = f.Message
	d.Transient = f.Severity == transient
}

func (f fault) isWorseThan(d *model.DeviceReport) bool {
	if f.Severity == serious {
		return d.Healthy || d.Transient
	}
	return f.Severity == transient && d.Healthy
}
