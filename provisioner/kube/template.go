package kube

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/podproto"
	"github.com/candor-batch/candor/provisioner"
)

const (
	installationLabel = "candor-installation"
	jobLabel          = "candor-job"
	fetchContainer    = "fetch-agent"
	agentContainer    = "agent"
	// agentMiB is added to a memory limit, for Candor's own program in the container.
	agentMiB = 48
	// fetchMiB is the memory limit for the download, whose unwritten pages count.
	fetchMiB = 256
	// agentExitTime is what the agent needs to end, beyond its tasks' grace period.
	agentExitTime = 3 * time.Second
)

// terminationSeconds is how long Kubernetes waits for a pod whose tasks have a grace period.
func terminationSeconds(grace time.Duration) int64 {
	return int64(math.Ceil((grace + agentExitTime).Seconds()))
}

//go:embed fetch.sh
var fetchScript string

// template is a job's pod, without its name and token.
type template struct {
	corev1.Pod
	layout   podproto.Config
	requests corev1.ResourceList
	notes    []string        // events that say which settings are not applied as written
	blockers []model.Blocker // why the job can have no pod

	images    model.Images // those that the job had settled on
	refreshed []string     // the images that are pulled afresh, though the job does not insist
}

// builder makes a template.
type builder struct {
	provisioner.Job
	template
	settings    *model.KubernetesPool
	failedPulls map[string]string
	folders     []corev1.VolumeMount // the task's volumes, as its scripts see them
}

func newTemplate(job provisioner.Job, options provisioner.Options, installation string, failedPulls map[string]string) *template {
	b := &builder{Job: job, settings: job.Pool.Kubernetes, failedPulls: failedPulls}
	d := job.Demand
	b.images = job.Images
	b.layout = podproto.Config{PerTask: d.PerTask, Tasks: max(1, min(d.TasksPerNode, d.Parallelism, d.TaskCount)), Sidecars: map[int]int{}}
	b.ObjectMeta = metav1.ObjectMeta{
		Labels: map[string]string{
			installationLabel: installation, jobLabel: strconv.FormatInt(job.Job, 10), "batch-job-id": job.Name.ID, "app.kubernetes.io/managed-by": "candor",
		},
		Annotations: map[string]string{"candor-job-name": job.Name.String(), "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
	}
	b.Pod.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(terminationSeconds(model.GracePeriod(d.GracePeriod, model.StopShutdown))),
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), ShareProcessNamespace: new(true),
		SecurityContext: &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		Volumes:         []corev1.Volume{{Name: "candor", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
	}
	spec := &b.Pod.Spec
	if user := b.settings.RunAsUser; user != 0 {
		spec.SecurityContext.RunAsUser = &user
		spec.SecurityContext.RunAsGroup = &user
		spec.SecurityContext.RunAsNonRoot = new(true)
	}
	for _, secret := range b.settings.ImagePullSecrets {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	b.addVolumes()
	sidecars, holder := b.sidecars()

	fetch := b.container(fetchContainer, cmp.Or(b.settings.FetchImage, b.settings.Image))
	fetch.Command = []string{"sh", "-c", literal(fetchScript)}
	fetch.Env = b.serverEnv(options)
	if b.settings.EnforceMemory {
		fetch.Resources.Limits[corev1.ResourceMemory] = mebibytes(fetchMiB)
	}
	fetch.VolumeMounts = fetch.VolumeMounts[:1] // It makes the hosts file, and so cannot mount it.

	layout, _ := json.Marshal(b.layout) // Plain data cannot fail.
	agent := b.container(agentContainer, b.settings.Image)
	agent.Command = []string{podproto.Program, "pod"}
	agent.VolumeMounts = append(agent.VolumeMounts, b.folders...)
	agent.Env = append(slices.Clone(fetch.Env), corev1.EnvVar{Name: podproto.ConfigVariable, Value: literal(string(layout))})

	spec.InitContainers = []corev1.Container{fetch}
	spec.Containers = append([]corev1.Container{agent}, sidecars...)
	b.request(&spec.Containers[holder])
	b.chooseNodes()
	return &b.template
}

// literal keeps Kubernetes from expanding $(NAME).
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func mebibytes(n int64) resource.Quantity { return *resource.NewQuantity(n<<20, resource.BinarySI) }

// container makes a container with explicit requests of zero, since a ResourceQuota refuses one that has none.
func (b *builder) container(name, image string) corev1.Container {
	c := corev1.Container{
		Name: name, Image: image, ImagePullPolicy: corev1.PullIfNotPresent, TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		VolumeMounts: []corev1.VolumeMount{{Name: "candor", MountPath: podproto.Dir}}, SecurityContext: &corev1.SecurityContext{},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}}, Limits: corev1.ResourceList{}},
	}
	if b.Job.Spec.GetTaskGroups()[0].GetRequireHostsFile() {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "candor", SubPath: "hosts", MountPath: podproto.HostsFile})
	}
	if b.settings.EnforceMemory {
		c.Resources.Limits[corev1.ResourceMemory] = mebibytes(b.layout.Size().MemoryMiB + agentMiB)
	}
	if b.settings.RunAsUser != 0 {
		c.SecurityContext.AllowPrivilegeEscalation = new(false)
		c.SecurityContext.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
	}
	return c
}

// isLocalURL reports whether a URL names whichever machine it is used on.
func isLocalURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil {
		return ip.IsLoopback() || ip.IsUnspecified()
	}
	return u.Hostname() == "localhost"
}

func (b *builder) serverEnv(options provisioner.Options) []corev1.EnvVar {
	server := strings.TrimSuffix(cmp.Or(b.settings.ServerURL, options.AdvertiseURL), "/")
	if isLocalURL(server) {
		b.blockers = append(b.blockers, explain.Stuck(model.NodeUnavailable, "pods cannot reach the server at "+server, model.ByAdmin,
			"start the server with a --listen and an --advertise-url that pods can reach, or set the pool's serverUrl"))
	}
	env := []corev1.EnvVar{{Name: "CANDOR_SERVER", Value: literal(server)}, {Name: "CANDOR_AGENT_PATH", Value: provisioner.AgentPath}}
	if len(options.CACert) > 0 {
		env = append(env, corev1.EnvVar{Name: "CANDOR_CA", Value: literal(string(options.CACert))}, corev1.EnvVar{Name: "CANDOR_CA_FILE", Value: podproto.Dir + "/ca.pem"})
	}
	return env
}

// request asks for the tasks' resources. CPU and memory count for the whole pod, so
// the agent's container has them. Kubernetes gives a device to one container only.
func (b *builder) request(holder *corev1.Container) {
	size := b.layout.Size()
	b.requests = corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(size.CPUMilli, resource.DecimalSI), corev1.ResourceMemory: mebibytes(size.MemoryMiB)}
	b.Pod.Spec.Containers[0].Resources.Requests = maps.Clone(b.requests)
	for _, device := range slices.Sorted(maps.Keys(size.Devices)) {
		name := corev1.ResourceName(device)
		if isAcceleratorType(device) {
			name = "nvidia.com/gpu"
		}
		count := b.requests[name]
		count.Add(*resource.NewQuantity(size.Devices[device], resource.DecimalSI))
		b.requests[name] = count
		holder.Resources.Limits[name] = count
	}
}

func isAcceleratorType(device string) bool { return strings.HasPrefix(device, "nvidia-") }

// chooseNodes applies the pool's selector as an affinity beside the job's selector, so that a job cannot override it.
func (b *builder) chooseNodes() {
	d := b.Demand
	spec := &b.Pod.Spec
	spec.NodeSelector = d.NodeSelector
	spec.Affinity = &corev1.Affinity{}
	var term corev1.NodeSelectorTerm
	require := func(key, value string) {
		term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	for _, key := range slices.Sorted(maps.Keys(b.settings.NodeSelector)) {
		require(key, b.settings.NodeSelector[key])
	}
	for _, device := range slices.Sorted(maps.Keys(d.PerTask.Devices)) {
		if isAcceleratorType(device) && b.settings.GPUTypeLabel != "" {
			require(b.settings.GPUTypeLabel, device)
		} else if isAcceleratorType(device) {
			b.note("The GPU type %s is not applied: the job gets any nvidia.com/gpu, as pool %s has no gpuTypeLabel.", device, b.Pool.Name)
		}
	}
	for _, node := range d.ExcludeNodes {
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node}})
	}
	if len(term.MatchExpressions)+len(term.MatchFields) > 0 {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
	}
	if d.TopologyKey != "" {
		peers := &metav1.LabelSelector{MatchLabels: map[string]string{installationLabel: b.Labels[installationLabel], jobLabel: b.Labels[jobLabel]}}
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: peers, TopologyKey: d.TopologyKey}}}
	}
	for _, key := range b.settings.Tolerations {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

func (b *builder) note(format string, args ...any) {
	b.notes = append(b.notes, fmt.Sprintf(format, args...))
}

// newName is short enough to be the pod's host name too.
func (t *template) newName() string {
	id := model.Truncate(t.Labels["batch-job-id"], 32)
	return fmt.Sprintf("%s-%s-%s", id, t.Labels[jobLabel], strings.ToLower(rand.Text()[:8]))
}

func (t *template) pod(name, token string) *corev1.Pod {
	pod := t.DeepCopy()
	pod.Name = name
	for _, c := range []*corev1.Container{&pod.Spec.InitContainers[0], &pod.Spec.Containers[0]} {
		c.Env = append(c.Env, corev1.EnvVar{Name: "CANDOR_NAME", Value: name}, corev1.EnvVar{Name: "CANDOR_TOKEN", Value: token})
	}
	return pod
}

// podsFor is how many pods it takes to have some number of slots.
func (t *template) podsFor(slots int) int {
	return (max(slots, 0) + t.layout.Tasks - 1) / t.layout.Tasks
}

// fitsWherever reports whether this pod would fit on any node where the other does.
func (t *template) fitsWherever(other *template) bool {
	for name, amount := range t.requests {
		if amount.Cmp(other.requests[name]) > 0 {
			return false
		}
	}
	return maps.Equal(t.Spec.NodeSelector, other.Spec.NodeSelector) && t.Spec.Affinity.String() == other.Spec.Affinity.String()
}
