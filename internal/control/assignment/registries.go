package assignment

import (
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/spec/clusterfile"
)

// taskSpecWithLogins is the encoded TaskSpec, in which each container that gives no login has
// its project's for the host of its image. It also lists the secrets that those logins name.
//
// A node resolves such a name as it does a container's own, and uses the value only with that
// image's registry. The job cannot name the same secret elsewhere unless allow.secrets has it.
// A pod's agent pulls nothing, but needs the login to look up the image's entrypoint.
func (b *Builder) taskSpecWithLogins(j *job) (encoded []byte, secrets []string, err error) {
	project := b.options.Config().Project(j.name.Project)
	logins := clusterfile.Logins(project, j.group.GetTaskSpec())
	if len(logins) == 0 {
		return j.taskSpec, nil, nil
	}
	spec := proto.CloneOf(j.group.GetTaskSpec())
	for runnable, registry := range logins {
		container := spec.GetRunnables()[runnable].GetContainer()
		container.Username = registry.Username
		container.Password = registry.PasswordVersion()
		secrets = append(secrets, container.Password)
	}
	encoded, err = proto.Marshal(spec)
	return encoded, secrets, err
}
