package jobspec

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	groupPath = "taskGroups[0]"
	specPath  = groupPath + ".taskSpec"

	defaultCPUMilli    = 2000
	defaultMemoryMiB   = 2000
	defaultParallelism = 5000

	maxTasks   = 100_000
	maxRetries = 10
	// maxAmount is beyond any machine, and keeps sums over all tasks within an int64.
	maxAmount = 1_000_000_000
)

func (c *checker) taskGroup(j *Job, name model.JobName) {
	g := j.group()
	g.Name = name.Group()
	if n := len(g.GetTaskEnvironments()); n > maxTasks {
		c.Failf(groupPath+".taskEnvironments", "has %d entries; a job has at most %d tasks", n, maxTasks)
	} else if n > 0 {
		g.TaskCount = int64(n)
	}
	for i, e := range g.GetTaskEnvironments() {
		c.environment(syntax.Index(groupPath+".taskEnvironments", i), e)
	}
	g.TaskCount = cmp.Or(g.GetTaskCount(), 1)
	c.Between(groupPath+".taskCount", g.GetTaskCount(), 1, maxTasks)
	c.Between(groupPath+".taskCountPerNode", g.GetTaskCountPerNode(), 0, maxTasks)
	c.parallelism(j)

	spec := g.GetTaskSpec()
	if spec == nil {
		c.Failf(specPath, "is required, with at least one entry in runnables")
		return
	}
	c.runnables(spec.GetRunnables())
	c.computeResource(spec)
	c.retries(spec)
	c.environment(specPath+".environment", spec.GetEnvironment())
	c.variables(specPath+".environments", spec.GetEnvironments()) //nolint:staticcheck // old files still have it
	c.volumes(j)
}

func (c *checker) parallelism(j *Job) {
	const at = groupPath + ".parallelism"
	g := j.group()
	count := max(g.GetTaskCount(), 1)
	given := g.GetParallelism()
	inOrder := g.GetSchedulingPolicy() == batchpb.TaskGroup_IN_ORDER
	barrier := hasBarrier(g)
	switch {
	case given < 0:
		c.Failf(at, "must be at least 1, not %d", given)
	case inOrder && barrier && count > 1:
		c.Failf(groupPath+".schedulingPolicy", "IN_ORDER runs one task at a time, but a barrier waits for all %d; remove one of the two", count)
	case inOrder && given > 1:
		c.Failf(at, "must be 1 when schedulingPolicy is IN_ORDER, not %d", given)
	case barrier && given > 0 && given < count && j.options().GangSize == 0: // Each gang has barriers of its own.
		c.Failf(at, "is %d, but a barrier waits for all %d tasks, so the job could never end; set it to %[2]d or leave it out", given, count)
	case given > 0:
	case inOrder:
		g.Parallelism = 1
	case barrier:
		g.Parallelism = count
	default:
		g.Parallelism = min(count, defaultParallelism)
	}
}

func hasBarrier(g *batchpb.TaskGroup) bool {
	return slices.ContainsFunc(g.GetTaskSpec().GetRunnables(), func(r *batchpb.Runnable) bool { return r.GetBarrier() != nil })
}

// atOnce is the most tasks of a group that ever run together.
func atOnce(g *batchpb.TaskGroup) int64 { return max(1, min(g.GetTaskCount(), g.GetParallelism())) }

func (c *checker) computeResource(spec *batchpb.TaskSpec) {
	const at = specPath + ".computeResource"
	if spec.GetComputeResource() == nil {
		spec.ComputeResource = &batchpb.ComputeResource{}
	}
	r := spec.GetComputeResource()
	r.CpuMilli = cmp.Or(r.GetCpuMilli(), defaultCPUMilli)
	r.MemoryMib = cmp.Or(r.GetMemoryMib(), defaultMemoryMiB)
	c.Between(at+".cpuMilli", r.GetCpuMilli(), 1, maxAmount)
	c.Between(at+".memoryMib", r.GetMemoryMib(), 1, maxAmount)
	c.Between(at+".bootDiskMib", r.GetBootDiskMib(), 0, maxAmount)
}

func (c *checker) retries(spec *batchpb.TaskSpec) {
	c.Between(specPath+".maxRetryCount", int64(spec.GetMaxRetryCount()), 0, maxRetries)
	policies := spec.GetLifecyclePolicies()
	if len(policies) == 0 {
		return
	}
	if len(policies) > 1 {
		c.Failf(specPath+".lifecyclePolicies[1]", "a job has at most one lifecycle policy; list all its exit codes in the first")
	}
	hasCodes := len(policies[0].GetActionCondition().GetExitCodes()) > 0
	if hasCodes && policies[0].GetAction() == batchpb.LifecyclePolicy_ACTION_UNSPECIFIED {
		c.Failf(specPath+".lifecyclePolicies[0].action", "is required with exitCodes: RETRY_TASK or FAIL_TASK")
	}
}

var (
	kmsKeyForm = syntax.Pattern(`projects/[^/\s]+/locations/[^/\s]+/keyRings/[^/\s]+/cryptoKeys/\S+`,
		"projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY")
	secretWords = "a secret's name, projects/PROJECT/secrets/SECRET/versions/VERSION (a number, or latest)"
)

func (c *checker) environment(at string, e *batchpb.Environment) {
	if e == nil {
		return
	}
	c.variables(at+".variables", e.GetVariables())
	secrets := e.GetSecretVariables()
	c.variables(at+".secretVariables", secrets)
	for _, name := range sortedKeys(secrets) {
		// The value is not shown, since the mistake may be that it is the secret itself.
		if !IsSecretName(secrets[name]) {
			c.Failf(at+".secretVariables"+syntax.PathKey(name), "must be %s", secretWords)
		} else if _, twice := e.GetVariables()[name]; twice {
			c.Failf(at+".secretVariables"+syntax.PathKey(name), "is also set in variables; keep one of the two")
		}
	}
	if kms := e.GetEncryptedVariables(); kms.GetKeyName() != "" || kms.GetCipherText() != "" {
		c.Required(at+".encryptedVariables.keyName", kms.GetKeyName(), kmsKeyForm)
		if kms.GetCipherText() == "" {
			c.Failf(at+".encryptedVariables.cipherText", "is required with keyName")
		}
	}
}

func (c *checker) variables(at string, variables map[string]string) {
	for _, name := range sortedKeys(variables) {
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r == '=' || r == ' ' || !unicode.IsPrint(r) }) {
			c.Failf(at+syntax.PathKey(name), "a variable's name cannot be empty or hold =, a space or an invisible character")
		}
	}
}
