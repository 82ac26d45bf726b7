package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/gpus"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
	"github.com/candor-batch/candor/store"
)

// ErrNeedsLeader refuses a job with candor.gpus on a server that does not lead, and so does not know which GPUs are free.
var ErrNeedsLeader = errors.New("only the leader can choose a job's GPUs")

// cloudGPUs are the kinds that a VM can have. The usual choice comes first, and the dearest come last.
var cloudGPUs = []string{
	"nvidia-l4", "nvidia-tesla-t4", "nvidia-tesla-p4", "nvidia-tesla-p100", "nvidia-tesla-v100",
	"nvidia-tesla-a100", "nvidia-rtx-pro-6000", "nvidia-a100-80gb", "nvidia-h100-80gb", "nvidia-h100-mega-80gb",
	"nvidia-h200-141gb", "nvidia-b200",
}

// reservedGPUs are not sold on demand. No standard quota limits them, so they would seem to be free for any job.
var reservedGPUs = []string{"nvidia-h200-141gb", "nvidia-b200"}

const (
	// anyPodGPU is what Kubernetes calls an NVIDIA GPU of any type.
	anyPodGPU = "nvidia.com/gpu"
	// maxGPUKinds bounds the work for one submission.
	maxGPUKinds = 16
)

// builder turns a checked job into what is stored of it.
type builder func(*jobspec.Job) (*store.Submission, error)

// chooseGPUs returns the job with the kind of GPU that serves it best in place of its candor.gpus. It asks
// about each kind what `candor check` would, so the choice heeds all that the scheduler does.
func (s *Service) chooseGPUs(ctx context.Context, caller trust.Caller, location string, job *jobspec.Job, build builder) (*jobspec.Job, error) {
	if s.engine.Leader() != nil {
		return nil, ErrNeedsLeader
	}
	var where model.Demand
	choosePool(&where, location, s.engine.Config())
	getsVMs := where.Pool != "" && !where.InPods
	kinds, err := s.gpuKinds(ctx, job, &where)
	if err != nil {
		return nil, err
	}
	withKind := func(kind string) *jobspec.Job {
		candidate := job.WithGPUs(kind)
		if getsVMs {
			candidate.InstallGPUDrivers()
		}
		return candidate
	}
	if len(kinds) == 1 {
		return withKind(kinds[0]), nil
	}

	var best string
	var bestOutlook outlook
	for _, kind := range kinds[:min(len(kinds), maxGPUKinds)] {
		candidate := withKind(kind)
		sub, err := build(candidate)
		if err != nil {
			return nil, err
		}
		wait, err := s.preview(ctx, caller, sub.Job(), candidate)
		if err != nil {
			return nil, err
		}
		found := outlookOf(wait.Blockers)
		if getsVMs {
			found.passing = 0 // A job waits for a cheap VM rather than get a dear one.
		}
		if best == "" || found.isBetterThan(bestOutlook) {
			best = kind
			bestOutlook = found
		}
		if found == (outlook{}) {
			break
		}
	}
	return withKind(best), nil
}

// outlook counts a job's blockers: those that need someone to act, and those that pass by themselves.
type outlook struct{ lasting, passing int }

func outlookOf(blockers []model.Blocker) (o outlook) {
	for _, b := range blockers {
		if b.WaitingHelps {
			o.passing++
		} else {
			o.lasting++
		}
	}
	return o
}

func (o outlook) isBetterThan(other outlook) bool {
	return cmp.Or(cmp.Compare(o.lasting, other.lasting), cmp.Compare(o.passing, other.passing)) < 0
}

// gpuKinds lists the kinds that the job's request may mean where it will run, the likeliest first. There is at least one.
func (s *Service) gpuKinds(ctx context.Context, job *jobspec.Job, where *model.Demand) ([]string, error) {
	request, _ := job.GPUs()
	if where.InPods {
		return []string{podGPU(request.Type)}, nil
	}
	offered := cloudGPUs
	if request.Type == "" && job.IsOnDemand() {
		offered = slices.DeleteFunc(slices.Clone(offered), func(kind string) bool { return slices.Contains(reservedGPUs, kind) })
	}
	if where.Pool == "" {
		nodes, err := s.engine.Nodes(ctx)
		if err != nil {
			return nil, err
		}
		offered = kindsOn(nodes)
	}
	if kinds := matchingKinds(offered, request.Type); len(kinds) > 0 {
		return kinds, nil
	}
	if isFullName(request.Type) {
		return []string{request.Type}, nil // The job waits for such a device, and says so.
	}
	var refusal syntax.Problems
	shown := strings.Join(offered[:min(len(offered), maxGPUKinds)], ", ")
	switch {
	case where.Pool != "":
		refusal.Failf(gpus.Path, "no VM has a GPU of the type %s; the types are %s", syntax.Quote(request.Type), shown)
	case len(offered) == 0:
		refusal.Failf(gpus.Path, "no node has a GPU%s", poolAdvice(s.engine.Config().Pools))
	case request.Type == "":
		refusal.Failf(gpus.Path, "no node has a GPU; for another device, give its type: the nodes have %s", shown)
	default:
		refusal.Failf(gpus.Path, "no node has a GPU of the type %s; the nodes have %s", syntax.Quote(request.Type), shown)
	}
	return nil, refusal.Err()
}

// poolAdvice names a location whose jobs get machines of their own, if there is one.
func poolAdvice(pools []model.Pool) string {
	for _, pool := range pools {
		if len(pool.Locations) > 0 {
			return fmt.Sprintf("; to get one from the pool %s, add --location %s", pool.Name, pool.Locations[0])
		}
	}
	return ", and the cluster has no pool that could make one"
}

// kindsOn lists the kinds of device on own nodes. Those of which the most are free come first.
func kindsOn(nodes []model.Node) []string {
	free := map[string]int64{}
	for _, node := range nodes {
		if node.Job != "" {
			continue
		}
		for resource, used := range node.Used.Devices {
			free[resource] -= used
		}
		for _, device := range node.Devices {
			var usable int64
			if device.Usable() && node.State == model.NodeReady {
				usable = 1
			}
			free[device.Resource] += usable
		}
	}
	return slices.SortedFunc(maps.Keys(free), func(a, b string) int {
		return cmp.Or(cmp.Compare(free[b], free[a]), cmp.Compare(a, b))
	})
}

// matchingKinds keeps the kinds that a type stands for. It is a kind's whole name, or some of its words, as
// h100 is of nvidia-h100-80gb. No type stands for every GPU and NPU.
func matchingKinds(kinds []string, gpuType string) []string {
	if at := slices.IndexFunc(kinds, func(kind string) bool { return strings.EqualFold(kind, gpuType) }); at >= 0 {
		return kinds[at : at+1]
	}
	return slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool {
		if gpuType == "" {
			return !gpus.IsGPU(kind)
		}
		return !gpus.KindHasWords(kind, gpuType)
	})
}

func isFullName(gpuType string) bool {
	return strings.HasPrefix(gpuType, "nvidia-") || strings.Contains(gpuType, "/")
}

// podGPU names the kind from its type alone, because Candor may not read Kubernetes' nodes.
func podGPU(gpuType string) string {
	if gpuType == "" || strings.EqualFold(gpuType, "nvidia") {
		return anyPodGPU
	}
	if known := matchingKinds(cloudGPUs, gpuType); len(known) > 0 {
		return known[0]
	}
	if isFullName(gpuType) {
		return gpuType
	}
	if chip, isAscend := strings.CutPrefix(strings.ToUpper(gpuType), "ASCEND"); isAscend {
		return gpus.AscendPrefix + chip
	}
	return "nvidia-" + strings.ToLower(gpuType)
}
