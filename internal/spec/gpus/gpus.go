// Package gpus reads a request for GPUs, and tells which kinds of device are GPUs. It is apart from
// jobspec so that the client can use it without Google's types. It is internal to Candor.
package gpus

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// MaxDevices is the most devices of one kind for a task or a machine.
const MaxDevices = 1024

// Path is the field that asks for GPUs and leaves their kind to the server.
const Path = "candor.gpus"

// Request asks for some GPUs of one kind for each task.
type Request struct {
	Type  string // a kind's name or a part of it, such as l4; empty if any kind will do
	Count int64
}

var requestForm = lazyregexp.New(`^(?:(\w[\w./-]{0,252}):)?([1-9]\d{0,3})$`)

// Parse reads [TYPE:]N.
func Parse(text string) (Request, error) {
	if parts := requestForm.FindStringSubmatch(text); parts != nil {
		count, _ := strconv.ParseInt(parts[2], 10, 64) // The pattern admits only small numbers.
		if count <= MaxDevices {
			return Request{Type: parts[1], Count: count}, nil
		}
	}
	return Request{}, fmt.Errorf("must be a number from 1 to %d, or a type and a number such as l4:2, not %s", MaxDevices, syntax.Quote(text))
}

// AscendPrefix begins the kind of each Ascend NPU.
const AscendPrefix = "huawei.com/Ascend"

// IsGPU is true of NPUs too, and of what a probe calls a GPU, such as amd.com/gpu.
func IsGPU(kind string) bool {
	return strings.HasPrefix(kind, "nvidia") || strings.HasPrefix(kind, AscendPrefix) || KindHasWords(kind, "gpu")
}

// KindHasWords reports whether some words are a part of a kind's name, as h100 is of nvidia-h100-80gb.
func KindHasWords(kind, words string) bool {
	return strings.Contains(delimited(kind), delimited(words))
}

var wordBreaks = strings.NewReplacer("/", "-", ".", "-", "_", "-")

// delimited puts a hyphen before and after each word of a name.
func delimited(name string) string { return "-" + wordBreaks.Replace(strings.ToLower(name)) + "-" }
