package devices

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestProbeOutputAsPeopleWriteIt(t *testing.T) {
	const clean = `[{"id": "npu-4", "resource": "huawei.com/Ascend910", "healthy": false, "code": "0x80CD8008"}]`
	const block = "- id: npu-4\n  resource: huawei.com/Ascend910\n  healthy: no\n  code: 0x80CD8008\n"
	for name, output := range map[string]string{
		"clean":         clean,
		"BOM and CRLF":  "\uFEFF" + strings.ReplaceAll(clean, ", ", ",\r\n") + "\r\n",
		"UTF-16":        "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"comments":      "// ours\n/* [ */\n" + strings.Replace(clean, "}]", ",},] # done", 1),
		"Python":        `[{'id': 'npu-4', 'resource': 'huawei.com/Ascend910', 'healthy': False, 'code': '0x80CD8008', 'message': None}]`,
		"letter case":   `[{"ID": "npu-4", "Resource": "huawei.com/Ascend910", "Healthy": "False", "Code": "0x80CD8008"}]`,
		"no healthy":    strings.Replace(clean, `"healthy": false, `, "", 1),
		"one device":    strings.Trim(clean, "[]"),
		"named list":    `{"devices": ` + clean + "}",
		"YAML":          block,
		"YAML document": "# - ours\n---\n" + block,
		"indented YAML": "  " + strings.ReplaceAll(block, "\n", "\n  "),
		"flow YAML":     strings.ReplaceAll(clean, `"`, ""),
	} {
		t.Run(name, func(t *testing.T) {
			devices, err := parseProbe(output, shippedCodes(t))
			expect(t, devices, err, "npu-4 huawei.com/Ascend910 0x80CD8008")
		})
	}
	devices, err := parseProbe("[]\n", nil)
	expect(t, devices, err)
}

func TestInvalidProbeOutput(t *testing.T) {
	for output, want := range map[string]string{
		" \n":                            "prints []",
		"Segmentation fault":             `"Segmentation fault"`,
		"error: no driver":               `"error" is not one of`,
		"null":                           "a device, or a list of them",
		`{"devices": null}`:              `"devices" is not one of`,
		`[{"id": "a", "resource": "r"},`: "line",
		`["a"]`:                          "device [0]",
		`[{"id": "a"}]`:                  "its resource",
		`[{"id": "a,b", "resource": 1}]`: "its id",
		`[{"id": "a", "id": "b"}]`:       "id is given twice",

		`[{"id": "a", "resource": "cpuMilli"}]`:                        "not a kind of device",
		`[{"id": "a", "resource": "r", "helthy": false}]`:              `"helthy" is not one of`,
		`[{"id": "a", "resource": "r", "healthy": "so-so"}]`:           "healthy must be",
		`[{"id": "a", "resource": "r", "healthy": null}]`:              "healthy must be",
		`[{"id": "a", "resource": "r", "healthy": }]`:                  "has no value",
		"- id: a\n  resource: r\n  healthy:\n":                         "healthy must be",
		`[{"id": "a", "resource": "r", "code": [1]}]`:                  "code must be",
		`[{"id": "a", "resource": "r"}, {"id": "a", "resource": "r"}]`: "device [1]: the id a is listed twice",

		strings.Repeat("[", 100_000):              "nested",
		"[" + strings.Repeat("{},", 1025) + "{}]": "the limit is 1024",
	} {
		_, err := parseProbe(output, nil)
		expectError(t, err, want)
	}
}

func TestABareNumberIsAnXidOnlyOnAGPU(t *testing.T) {
	devices, err := parseProbe(`[{"id": 0, "resource": "nvidia-l4", "code": 94}, {"id": 1, "resource": "fpga", "code": 94}]`, shippedCodes(t))
	expect(t, devices, err, "0 nvidia-l4 94 transient", "1 fpga 94")
}

func TestOperatorsCodes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "codes.yaml")
	write(t, path, "\uFEFFXID-94: ours counts\r\n0x0A: {Message: too hot, Severity: Transient}\r\n")
	codes, err := loadCodes(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []fault{
		{"Xid 94", "ours counts", serious},
		{"0a", "too hot", transient},
		{"Xid 79", "the GPU has dropped off the PCIe bus", serious},
		{"E1", "its own words", serious},
	} {
		if got := codes.explain(want.Code, "its own words"); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}

	for content, want := range map[string]string{
		"a: x\nb: {message: x, severity: mild}": `line 2: "b": its severity is "mild"`,
		"a: {severity: transient}":              "needs a message",
		"a: {mesage: x}":                        `"mesage" is not one of`,
		"Xid 1: x\nxid-1: y":                    "listed twice",
		"- code: a":                             "a meaning for each code",
		strings.Repeat("#", 1<<20+1):            "limit",
	} {
		write(t, path, content)
		_, err := loadCodes(path)
		expectError(t, err, want)
		expectError(t, err, path)
	}
}
