package assignment

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func (b *Builder) apiAccess(j *job, placement state.Placement) *agentproto.APIAccess {
	if !j.hasToken {
		return nil
	}
	return &agentproto.APIAccess{
		URL:       b.options.URL,
		Authority: b.options.Authority,
		Token:     b.options.JobToken(placement.Attempt, j.uid, placement.AssignTime),
		Project:   j.name.Project,
		Location:  j.name.Location,
	}
}

func (b *Builder) storageAccess(j *job, placement state.Placement) *agentproto.StorageAccess {
	buckets := slices.Clone(b.options.Buckets)
	// A bucket that was the server's when the job was submitted never becomes Google's.
	for _, bucket := range j.buckets {
		if !slices.Contains(buckets, bucket) {
			buckets = append(buckets, bucket)
		}
	}
	for _, entry := range b.options.Config().Project(j.name.Project).Buckets() {
		bucket := model.BucketOf(entry)
		if _, isProjects := model.ProjectOfBucket(bucket); isProjects && !slices.Contains(buckets, bucket) {
			buckets = append(buckets, bucket)
		}
	}
	return &agentproto.StorageAccess{
		Token:   b.options.StorageToken(placement.Attempt, j.uid, placement.AssignTime),
		Project: j.name.Project,
		Buckets: buckets,
	}
}

// confinement follows the project's rules as they are now, not as they were at submission.
func (b *Builder) confinement(j *job) *agentproto.Confinement {
	if j.projectUID == 0 && j.unixUser == "" {
		return nil
	}
	rules := b.options.Config().Project(j.name.Project)
	if j.unixUser != "" {
		// No switch applies, so that nothing in the job has more rights than the person.
		if !j.isConfined {
			rules.Allow = model.Allow{Buckets: []string{"*"}, HostPaths: []string{"/"}}
		}
		return &agentproto.Confinement{Project: j.name.Project, UnixUser: j.unixUser, Buckets: rules.Buckets(), HostPaths: rules.Allow.HostPaths}
	}
	return &agentproto.Confinement{
		Project:       j.name.Project,
		User:          cmp.Or(rules.TaskUser, strconv.Itoa(j.projectUID)),
		Buckets:       rules.Buckets(),
		HostPaths:     rules.Allow.HostPaths,
		Privileged:    rules.Allow.Privileged,
		ContainerRoot: rules.Allow.ContainerRoot,
	}
}

// openSecrets leaves out a secret that does not exist or can never be opened. The agent
// then fails the task, and names the secret.
func (b *Builder) openSecrets(ctx context.Context, names []string) (map[string][]byte, error) {
	if len(names) == 0 {
		return nil, nil
	}
	secrets := map[string][]byte{}
	for _, name := range names {
		value, found, err := b.options.Vault.Open(ctx, name)
		switch {
		case errors.Is(err, model.FailedPrecondition):
			b.options.Logger.Error("a secret cannot be opened", "error", err)
		case err != nil:
			return nil, err
		case found:
			secrets[name] = value
		}
	}
	return secrets, nil
}
