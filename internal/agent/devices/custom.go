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
	// namePattern is strict because a name goes into comma-separated variables and into commands that users paste.
	namePattern = regexp.MustCompile(`^[A-Za-z0-9/][A-Za-z0-9_.:/@+=-]{0,127}$`)
	// listStart matches output that is a bare list. Its first group is any leading space and
	// comments, and its second is the list's opening in JSON or YAML.
	listStart = regexp.MustCompile(`^((?:\s|(?:#|//|---)[^\r\n]*[\r\n]|/\*(?s:.*?)\*/)*)(\[\s*\{\s*\w|\[|-\s)`)
)

// custom finds devices with the operator's --device-probe.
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
		return nil, invalidOutput("%s", oneLine(err.Error()))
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

// probeEntries returns the devices in a probe's output: a list, an object with only a list called devices, or one device.
func probeEntries(output string) ([]syntax.Node, error) {
	output, _, _ = transform.String(unicode.BOMOverride(transform.Nop), output) // If this fails, Parse refuses the result.
	if strings.TrimSpace(output) == "" {
		return nil, errors.New("nothing; a node with no devices prints []")
	}
	root, err := syntax.Parse([]byte(nameList(output)), "a device, or a list of them")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", syntax.Quote(strings.TrimSpace(output)), err)
	}
	if len(root.Children) == 1 {
		only := root.Children[0]
		if syntax.Fold(only.Key) == "devices" && only.Kind == syntax.List {
			return only.Children, nil
		}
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
	before := match[1]
	list := output[len(before):]
	switch opening := match[2]; {
	case opening == "[":
		return before + `{"devices":` + list + "\n}"
	case opening[0] == '[': // Its first key has no quotes, so the list is YAML.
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
		d.Healthy, err = healthy.AsBool()
		if err != nil {
			return d, fmt.Errorf("healthy %w", err)
		}
	}
	if !d.Healthy {
		code := d.Code
		if _, listed := codes[codeKey(code)]; !listed && IsGPU(d.Resource) {
			code = "Xid " + code
		}
		f := codes.explain(code, "")
		d.Message = cmp.Or(d.Message, f.Message)
		d.Transient = f.Severity != serious
	}
	return d, nil
}
