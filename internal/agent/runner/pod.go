package runner

import (
	"maps"

	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/shared/podproto"
)

// adaptToPod takes from the task what the pod has done already, or cannot do.
func (a *Attempt) adaptToPod() error {
	p := a.node.Pod
	if p == nil {
		return nil
	}
	a.spec.Volumes = nil
	a.task.SSHSeed = nil
	a.oomKills = pod.OOMKills()
	if p.Tasks == 1 { // Otherwise a kill may be another task's.
		a.memoryLimit = pod.MemoryLimit()
	}
	if !a.task.HostsFile {
		return nil
	}
	a.task.HostsFile = false
	a.hostsFile = podproto.HostsFile
	return p.WriteHosts(a.hostList())
}

// addImageEnv gives a script in a pod the variables of the pool's image.
func (a *Attempt) addImageEnv(v variables) {
	if a.node.Pod != nil {
		env := pod.ImageEnv()
		delete(env, "HOME") // The script may run as another user than the image's.
		maps.Copy(v, env)
	}
}
