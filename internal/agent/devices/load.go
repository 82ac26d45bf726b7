package devices

import (
	"context"
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"sync"
)

// Load is how busy a GPU is. A value that its driver does not report is negative.
type Load struct{ Utilization, MemoryMiB, Watts float64 }

var loadTool = sync.OnceValues(func() (*tool, error) {
	path, err := exec.LookPath("nvidia-smi")
	if err != nil {
		return nil, errors.New("only NVIDIA's devices can be measured, and the node has no nvidia-smi")
	}
	return &tool{path: path}, nil
})

// Loads measures NVIDIA's GPUs, by their ids.
func Loads(ctx context.Context) (map[string]Load, error) {
	smi, err := loadTool()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, vendorTimeout)
	defer cancel()
	output, err := smi.run(ctx, "--query-gpu=uuid,utilization.gpu,memory.used,power.draw", "--format=csv,noheader,nounits")
	if err != nil {
		return nil, errors.New("nvidia-smi " + err.Error())
	}
	loads := map[string]Load{}
	for line := range strings.Lines(output) {
		if cells := strings.Split(line, ","); len(cells) == 4 {
			loads[strings.TrimSpace(cells[0])] = Load{reading(cells[1]), reading(cells[2]), reading(cells[3])}
		}
	}
	return loads, nil
}

// reading parses one cell of nvidia-smi's output. It returns -1 for a cell such as "[N/A]".
func reading(cell string) float64 {
	if value, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err == nil && value < 1e12 {
		return value
	}
	return -1
}
