package devices

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const maxDevices = 1024

var (
	// A name goes into comma-separated variables and into commands that users paste.
	namePattern = regexp.MustCompile(`^[A-Za-z0-9/][A-Za-z0-9_.:/@+=-]{0,127}$`)
	// listStart is what may precede a list, and then how it opens.
	listStart = regexp.MustCompile(`^((?:\s|(?:#|//|---)[^\r\n]*[\r\n]|/\*(?s:.*?)\*/)*)(\[\s*\{\s*\w|\[|-\s)`)
)

// custom is the operator's --device-probe.
type custom struct {
	tool    *tool
	command string
	codes   codes
}

func (c *custom) list(ctx context.Context) ([]model.DeviceReport, error) {
	output, err := c.tool.run(ctx, "-c", c.command)
	if err != nil {
		return nil, err
	}
	devices, err := parseProbe(output, c.codes)
	if err != nil {
		return nil, nonsense("%s", oneLine(err.Error()))
	}
	return devices, nil
}

func parseProbe(output string, codes codes) ([]model.DeviceReport, error) {
	entries, err := probeEntries(output)
	if err != nil {
		return nil, err
	}
	if len(entries) > maxDevices {
		return nil, fmt.Errorf("%d devices; the limit is %d", len(entries), maxDevices)
	}
	var devices []model.DeviceReport
	seen := map[string]bool{}
	for i := range entries {
		d, err := parseDevice(&entries[i], codes)
		if err == nil && seen[d.ID] {
			err = fmt.Errorf("the id %s is listed twice", d.ID)
		}
		if err != nil {
			return nil, fmt.Errorf("device [%d]: %w", i, err)
		}
		seen[d.ID] = true
		devices = append(devices, d)
	}
	return devices, nil
}

// probeEntries takes a list, an object with only a list called devices, or one device.
func probeEntries(output string) ([]syntax.Node, error) {
	output, _, _ = transform.String(unicode.BOMOverride(transform.Nop), output) // Parse refuses what is not text.
	if strings.TrimSpace(output) == "" {
		return nil, errors.New("nothing; a node with no devices prints []")
	}
	root, err := syntax.Parse([]byte(nameList(output)), "a device, or a list of them")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", syntax.Quote(strings.TrimSpace(output)), err)
	}
	if only := root.Children; len(only) == 1 && syntax.Fold(only[0].Key) == "devices" && only[0].Kind == syntax.List {
		return only[0].Children, nil
	}
	return []syntax.Node{*root}, nil
}

// nameList puts a bare list under the key devices, since syntax.Parse takes only
// an object.
func nameList(output string) string {
	match := listStart.FindStringSubmatch(output)
	if match == nil {
		return output
	}
	before, list := match[1], output[len(match[1]):]
	switch opening := match[2]; {
	case opening == "[":
		return before + `{"devices":` + list + "\n}"
	case opening[0] == '[': // A bare key makes it YAML.
		return before + "{devices: " + list + "\n}"
	default:
		outdented := strings.TrimRight(before, " ")
		return outdented + "devices:\n" + output[len(outdented):]
	}
}

func parseDevice(entry *syntax.Node, codes codes) (model.DeviceReport, error) {
	fields, err := readFields(entry, "id", "resource", "healthy", "code", "message")
	if err != nil {
		return model.DeviceReport{}, err
	}
	d := model.DeviceReport{ID: text(fields["id"]), Resource: text(fields["resource"]), Code: text(fields["code"]), Message: text(fields["message"])}
	for _, key := range []string{"id", "resource"} {
		if name := text(fields[key]); !namePattern.MatchString(name) {
			return d, fmt.Errorf("its %s is %s; it needs 1 to 128 letters, digits or _.:/@+=-", key, syntax.Quote(name))
		}
	}
	if d.Resource == model.ResourceCPU || d.Resource == model.ResourceMemory {
		return d, fmt.Errorf("%s is not a kind of device", d.Resource)
	}
	d.Healthy = d.Code == ""
	if healthy := fields["healthy"]; healthy != nil {
		if d.Healthy, err = healthy.AsBool(); err != nil {
			return d, fmt.Errorf("healthy %w", err)
		}
	}
	if !d.Healthy {
		code := d.Code
		if _, listed := codes[codeKey(code)]; !listed && IsGPU(d.Resource) {
			code = "Xid " + code
		}
		f := codes.explain(code, "")
		d.Message, d.Transient = cmp.Or(d.Message, f.Message), f.Severity != serious
	}
	return d, nil
}
