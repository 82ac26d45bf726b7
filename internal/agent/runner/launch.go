package runner

import (
	"io"
	"maps"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
)

// The variables by which Candor's commands find the server.
const (
	urlVariable    = "CANDOR_URL"
	caFileVariable = "CANDOR_CA_FILE"
	tokenVariable  = "CANDOR_TOKEN"
)

func (a *Attempt) addLaunchVariables() error {
	launch := &a.task.Launch
	maps.Copy(a.extraVariables, launch.Variables)
	for name, template := range launch.UserVariables {
		a.extraVariables[name] = template.Fill(
			model.UIDPlaceholder, strconv.Itoa(a.user.uid),
			model.GIDPlaceholder, strconv.Itoa(a.user.gid),
		)
	}
	return nil
}

// offerAPI lets the task's scripts call the server with the job's token.
func (a *Attempt) offerAPI() error {
	api := a.task.API
	if api == nil {
		return nil
	}
	v := a.extraVariables
	v[tokenVariable] = api.Token
	v["CANDOR_PROJECT"] = api.Project
	v["CANDOR_LOCATION"] = api.Location
	v[urlVariable] = api.URL
	// The address that the agent uses comes first, as it is known to work from this node.
	if own := a.node.ServerURL(); own != "" && own != api.URL {
		v[urlVariable] = own + "," + api.URL
	}
	if len(api.Authority) == 0 {
		return nil
	}
	path, err := a.workspace.write("authority.pem", string(api.Authority), 0o644)
	if err != nil {
		return nodeFault{err}
	}
	v[caFileVariable] = path
	return nil
}

// masked keeps the credentials in a runnable's environment from those who read its output.
func (a *Attempt) masked(sink io.WriteCloser) io.WriteCloser {
	for _, name := range []string{tokenVariable, step.KeyVariable} {
		sink = tasklog.Mask(sink, a.extraVariables[name])
	}
	return a.withoutStorageKey(sink)
}

// applyUmask lets the submitter choose who may read the job's files. It applies to a
// confined task only, as no other task's thread has a umask of its own.
func (a *Attempt) applyUmask() error {
	if a.task.Confinement != nil {
		a.enter = a.withUmask(a.enter)
	}
	return nil
}

// withUmask wraps a way into a confined thread, so that calls run with the submitter's umask.
func (a *Attempt) withUmask(enter func(func() error) error) func(func() error) error {
	mask := a.task.Launch.Umask
	if mask == nil {
		return enter
	}
	return func(f func() error) error {
		return enter(func() error {
			previous := unix.Umask(*mask)
			defer unix.Umask(previous)
			return f()
		})
	}
}
