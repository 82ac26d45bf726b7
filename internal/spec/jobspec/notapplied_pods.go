package jobspec

import (
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/spec/mountopts"
	"github.com/candor-batch/candor/internal/spec/runflags"
)

// These flags of docker run hold in a pod. The agent applies flagsOfTasks to each task, or
// they ask for what happens anyway. The flagsOfPods shape the pod itself, so they hold
// only if they do not depend on a task's variables.
var (
	flagsOfTasks = []string{"env", "workdir", "entrypoint", "rm", "detach", "init", "interactive", "quiet", "sig-proxy", "restart", "no-healthcheck", "disable-content-trust"}
	flagsOfPods  = []string{"user", "volume", "tmpfs", "shm-size", "memory", "cpus", "read-only", "pull", "gpus"}
)

// NotAppliedInPods is NotApplied for a job of a Kubernetes pool. What depends on
// the pool's settings is told once its pods are laid out.
func (j *Job) NotAppliedInPods() []string {
	paths := j.NotApplied()
	add := func(isSet bool, format string, args ...any) {
		if path := fmt.Sprintf(format, args...); isSet && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	add(j.group().GetPermissiveSsh(), groupPath+".permissiveSsh")
	add(j.instance().GetPolicy().GetReservation() != "", "allocationPolicy.instances[0].policy.reservation")
	o := j.options()
	add(o.Exclusive, "candor.exclusive")
	add(o.Nodes != "", "candor.nodes")
	add(o.RequiredNodes != "", "candor.requiredNodes")
	add(o.Constraint != "", "candor.constraint")
	for i, v := range j.group().GetTaskSpec().GetVolumes() {
		add(len(mountopts.Of(v).BeyondFolder()) > 0, specPath+".volumes[%d].mountOptions (except ro and --only-dir)", i)
	}
	for i, r := range j.group().GetTaskSpec().GetRunnables() {
		c := r.GetContainer()
		at := fmt.Sprintf(specPath+".runnables[%d].container", i)
		add(c.GetBlockExternalNetwork(), "%s.blockExternalNetwork", at)
		add(c.GetUsername()+c.GetPassword() != "", "%s.username and password (for the pull, which uses the project's registries and the pool's imagePullSecrets)", at)
		for _, flag := range runflags.Given(c.GetOptions()) {
			holds := slices.Contains(flagsOfTasks, flag.Name) || slices.Contains(flagsOfPods, flag.Name) && !flag.Deferred
			add(!holds, "%s.options --%s", at, flag.Name)
		}
	}
	return paths
}
