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
	harmless  severity = "harmless"  // a program's doing, or a mere notice
)

// fault is a code and its meaning.
type fault struct {
	Code     string
	Message  string
	Severity severity
}

// codes holds faults by codeKey.
type codes map[string]fault

// codeKey makes "Xid 79" and "XID-79" alike, and so "0x80cd8008" and "80CD8008".
func codeKey(code string) string {
	key := strings.ToLower(strings.TrimSpace(code))
	if number, isXid := strings.CutPrefix(key, "xid"); isXid {
		return "xid " + strings.TrimLeft(number, " -_:")
	}
	return strings.TrimPrefix(key, "0x")
}

func loadCodes(operatorFile string) (codes, error) {
	c := codes{}
	if err := c.add(builtInCodes); err != nil || operatorFile == "" {
		return c, err
	}
	file, err := os.Open(operatorFile)
	if err != nil {
		return nil, fmt.Errorf("read fault codes: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxCodesFileBytes+1))
	if err == nil {
		err = c.add(data)
	}
	if err != nil {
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
		seen[key], c[key] = true, f
	}
	return nil
}

// readFault takes a message, or an object with a message and a severity.
func readFault(entry *syntax.Node) (fault, error) {
	fields := map[string]*syntax.Node{"message": entry}
	if entry.Kind != syntax.Scalar {
		var err error
		if fields, err = readFields(entry, "message", "severity"); err != nil {
			return fault{}, err
		}
	}
	f := fault{Message: text(fields["message"]), Severity: cmp.Or(severity(strings.ToLower(text(fields["severity"]))), serious)}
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

// mark records a fault on a device, which keeps the first of its worst.
func (f fault) mark(d *model.DeviceReport) {
	if f.Severity == serious && (d.Healthy || d.Transient) || f.Severity == transient && d.Healthy {
		d.Healthy, d.Code, d.Message, d.Transient = false, f.Code, f.Message, f.Severity == transient
	}
}
