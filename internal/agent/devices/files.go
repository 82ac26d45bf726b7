package devices

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// nvidiaProcDir is where NVIDIA's driver describes its GPUs. Tests move it.
var nvidiaProcDir = "/proc/driver/nvidia"

// nvidiaMajor is the major number of every /dev/nvidiaN. N is the minor number.
const nvidiaMajor = 195

// migName is the older way to name a MIG device: by its GPU, its GPU instance and its compute instance.
var migName = regexp.MustCompile(`^MIG-(GPU-[^/]+)/(\d+)/(\d+)$`)

// Denied returns the device files that a script must not open: those of the node's accelerators that
// are not its own. It costs nothing on a node without devices.
//
// unknown lists those of its own GPUs whose files cannot be told. The script is then denied no GPU.
func Denied(own []agentproto.Device, onNode []model.DeviceReport) (denied []cgroup.Device, unknown []string) {
	if len(onNode) == 0 {
		return nil, nil
	}
	files := filesOf(onNode)
	var allowed []cgroup.Device
	for _, d := range own {
		allowed = append(allowed, files.byID[d.ID]...)
		isUnknownGPU := IsGPU(d.Resource) && len(files.byID[d.ID]) == 0
		if isUnknownGPU && len(files.ofGPUs) > 0 {
			unknown = append(unknown, d.ID)
			allowed = append(allowed, files.ofGPUs...)
		}
	}
	isAllowed := func(file cgroup.Device) bool { return slices.Contains(allowed, file) }
	return slices.DeleteFunc(slices.Clone(files.all), isAllowed), unknown
}

// HasFiles reports whether any of a node's devices has a file to which access can be denied.
func HasFiles(onNode []model.DeviceReport) bool {
	return len(onNode) > 0 && len(filesOf(onNode).all) > 0
}

// PathsOf returns the paths by which programs open some of a node's devices.
func PathsOf(wanted []cgroup.Device, onNode []model.DeviceReport) []string {
	paths := npuFiles()
	for _, pattern := range []string{"nvidia[0-9]*", "nvidia-caps/*"} {
		found, _ := filepath.Glob(filepath.Join(devDir, pattern)) // The pattern is valid.
		paths = append(paths, found...)
	}
	for _, d := range onNode {
		if isDevicePath(d.ID) {
			paths = append(paths, d.ID)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		device := deviceAt(path)
		return device == nil || !slices.Contains(wanted, device[0])
	})
}

// nodeFiles are the files of a node's accelerators. It does not change once it is made.
type nodeFiles struct {
	all    []cgroup.Device // sorted; includes GPUs and NPUs that the node does not offer
	ofGPUs []cgroup.Device
	byID   map[string][]cgroup.Device
	uuids  map[string]string // of the GPUs that a probe names in another way, by id

	driverGPUs []listedGPU
	indexes    map[string]int // into driverGPUs, by id
}

// listedGPU is a GPU in the driver's list.
type listedGPU struct {
	uuid    string
	file    cgroup.Device
	canOpen bool // for the agent
}

// filesCache spares each task a visit to the driver, which may have to wake a GPU to answer.
var filesCache struct {
	sync.Mutex
	key   string
	files *nodeFiles
}

// filesOf looks again whenever the node's devices or the folders of their files have changed.
func filesOf(onNode []model.DeviceReport) *nodeFiles {
	var key strings.Builder
	for _, dir := range []string{devDir, filepath.Join(devDir, "nvidia-caps")} {
		var stat unix.Stat_t
		_ = unix.Stat(dir, &stat) // A missing folder has the time 0.
		fmt.Fprintln(&key, dir, stat.Mtim.Nano())
	}
	for _, d := range onNode {
		fmt.Fprintln(&key, d.ID, d.Resource, d.Healthy)
	}
	filesCache.Lock()
	defer filesCache.Unlock()
	if filesCache.key != key.String() {
		filesCache.key = key.String()
		filesCache.files = findFiles(onNode)
	}
	return filesCache.files
}

func findFiles(onNode []model.DeviceReport) *nodeFiles {
	files := &nodeFiles{byID: map[string][]cgroup.Device{}, uuids: map[string]string{}, indexes: map[string]int{}}
	var gpus []driverGPU
	if slices.ContainsFunc(onNode, func(d model.DeviceReport) bool { return IsGPU(d.Resource) }) {
		gpus = listDriverGPUs()
		files.ofGPUs = matching("nvidia[0-9]*")
		for _, gpu := range gpus {
			files.ofGPUs = append(files.ofGPUs, gpu.files()...)
			canOpen := unix.Access(gpu.path(), unix.R_OK) == nil
			files.driverGPUs = append(files.driverGPUs, listedGPU{uuid: gpu.uuid, file: gpu.file(), canOpen: canOpen})
		}
	}
	files.all = slices.Clone(files.ofGPUs)
	if slices.ContainsFunc(onNode, func(d model.DeviceReport) bool { return isAscend(d.Resource) }) {
		files.all = append(files.all, matching("davinci[0-9]*")...)
	}
	for _, d := range onNode {
		switch {
		case IsGPU(d.Resource):
			files.addGPU(d.ID, gpus)
		case isDevicePath(d.ID):
			files.byID[d.ID] = deviceAt(d.ID)
		case isAscend(d.Resource):
			files.byID[d.ID] = deviceAt(filepath.Join(devDir, "davinci"+trailingNumber.FindString(d.ID)))
		}
		files.all = append(files.all, files.byID[d.ID]...)
	}
	slices.SortFunc(files.all, func(a, b cgroup.Device) int { return cmp.Compare(a.String(), b.String()) })
	files.all = slices.Compact(files.all)
	return files
}

// addGPU finds the files of a GPU. Its id is its UUID, the path of its file, or ends in nvidia-smi's index.
func (f *nodeFiles) addGPU(id string, gpus []driverGPU) {
	withUUID := func(uuid string) int {
		return slices.IndexFunc(gpus, func(gpu driverGPU) bool { return strings.HasPrefix(gpu.uuid, uuid) })
	}
	if parts := migName.FindStringSubmatch(id); parts != nil {
		if i := withUUID(parts[1]); i >= 0 {
			f.byID[id] = gpus[i].migFiles("gi"+parts[2], "ci"+parts[3])
		}
		return
	}
	index := -1
	number, err := strconv.Atoi(trailingNumber.FindString(id))
	switch {
	case gpuUUID.MatchString(id):
		index = withUUID(id)
	case isDevicePath(id):
		f.byID[id] = deviceAt(id)
		index = slices.IndexFunc(gpus, func(gpu driverGPU) bool { return slices.Contains(f.byID[id], gpu.file()) })
	case err == nil && len(gpus) == 0: // Without the driver's list, the index is the best guess at the minor number.
		f.byID[id] = deviceAt(filepath.Join(devDir, fmt.Sprint("nvidia", number)))
	case err == nil && number < len(gpus):
		index = number
	}
	if index < 0 {
		return
	}
	f.byID[id] = gpus[index].files()
	f.indexes[id] = index
	if !gpuUUID.MatchString(id) && gpuUUID.MatchString(gpus[index].uuid) {
		f.uuids[id] = gpus[index].uuid
	}
}

// driverGPU is a GPU as NVIDIA's driver lists it.
type driverGPU struct {
	uuid  string
	minor uint32
}

// listDriverGPUs returns the GPUs in the order of their PCI addresses, which is that of nvidia-smi's
// index. Minor numbers are given out as the driver finds the GPUs, and may be in another order.
func listDriverGPUs() []driverGPU {
	var gpus []driverGPU
	paths, _ := filepath.Glob(filepath.Join(nvidiaProcDir, "gpus/*/information")) // The pattern is valid.
	for _, path := range paths {
		fields := readDriverFile(path)
		if minor, err := strconv.ParseUint(fields["Device Minor"], 10, 32); err == nil {
			gpus = append(gpus, driverGPU{uuid: fields["GPU UUID"], minor: uint32(minor)})
		}
	}
	return gpus
}

func (g driverGPU) path() string { return filepath.Join(devDir, fmt.Sprint("nvidia", g.minor)) }

// file returns the GPU's /dev/nvidiaN, even if no program has created that yet.
func (g driverGPU) file() cgroup.Device {
	if found := deviceAt(g.path()); found != nil {
		return found[0]
	}
	return cgroup.Device{Major: nvidiaMajor, Minor: g.minor}
}

// files returns the GPU's own file, and those of all of its MIG instances.
func (g driverGPU) files() []cgroup.Device { return g.migFiles("gi*", "ci*") }

// migFiles returns the files that a program needs for the MIG instances which match two patterns.
func (g driverGPU) migFiles(gpuInstance, computeInstance string) []cgroup.Device {
	files := []cgroup.Device{g.file()}
	instanceDir := filepath.Join(nvidiaProcDir, "capabilities", fmt.Sprint("gpu", g.minor), "mig", gpuInstance)
	for _, dir := range []string{instanceDir, filepath.Join(instanceDir, computeInstance)} {
		paths, _ := filepath.Glob(filepath.Join(dir, "access")) // The pattern is valid.
		for _, path := range paths {
			name := "nvidia-cap" + readDriverFile(path)["DeviceFileMinor"]
			files = append(files, deviceAt(filepath.Join(devDir, "nvidia-caps", name))...)
		}
	}
	return files
}

// readDriverFile reads a file with lines of the form "name: value".
func readDriverFile(path string) map[string]string {
	fields := map[string]string{}
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	return fields
}

func isDevicePath(id string) bool { return strings.HasPrefix(filepath.Clean(id), devDir+"/") }

// matching returns the devices whose names in devDir match a pattern.
func matching(pattern string) (devices []cgroup.Device) {
	paths, _ := filepath.Glob(filepath.Join(devDir, pattern)) // The pattern is valid.
	for _, path := range paths {
		devices = append(devices, deviceAt(path)...)
	}
	return devices
}

// deviceAt returns the device that a path leads to, or nothing if it leads to none.
func deviceAt(path string) []cgroup.Device {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return nil
	}
	kind := stat.Mode & unix.S_IFMT
	if kind != unix.S_IFCHR && kind != unix.S_IFBLK {
		return nil
	}
	return []cgroup.Device{{IsBlock: kind == unix.S_IFBLK, Major: unix.Major(stat.Rdev), Minor: unix.Minor(stat.Rdev)}}
}
