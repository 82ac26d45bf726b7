package runner

import (
	"context"
	"errors"
	"io"
	"regexp"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/model"
)

// containerRun is a container runnable that has started.
type containerRun struct {
	attempt   *Attempt
	index     int
	container *container.Container
	done      chan struct{}
	killErr   error
}

func (a *Attempt) startContainer(ctx context.Context, i int, r *batchpb.Runnable) (running, error) {
	if a.node.Pod != nil {
		return a.startInSidecar(ctx, i, r.GetContainer())
	}
	engine, err := a.node.Engine()
	if err != nil {
		return nil, nodeFault{err}
	}
	if a.containers == nil {
		a.beginContainers(engine)
	}
	env := variables{}
	a.addTaskEnv(env, a.variables[i])
	if a.hostsFile != "" {
		env["BATCH_HOSTS_FILE"] = container.HostsFile
	}
	if err := a.shareFolder(i, r.GetContainer(), env); err != nil {
		return nil, err
	}
	var streams []io.WriteCloser
	for _, stream := range []model.Stream{model.Stdout, model.Stderr} {
		streams = append(streams, a.masked(a.watchOutput(i, a.log.Writer(i, stream))))
	}
	spec := container.Spec{Container: r.GetContainer(), Env: env.list(), Stdout: streams[0], Stderr: streams[1], Note: a.noter(i)}
	spec.IsBackground = r.GetBackground()
	spec.IsLast = i == a.lastRunnable()
	spec.MayUseMachineAccount = a.task.MachineAccount
	spec.Username, spec.Password, err = a.registryLogin(r.GetContainer())
	if err != nil {
		return nil, err
	}
	c := &containerRun{attempt: a, index: i, done: make(chan struct{})}
	c.container, err = a.containers.Start(ctx, spec)
	if err != nil {
		if engine.Ping(ctx) != nil {
			return nil, nodeFault{err}
		}
		return nil, err
	}
	go func() {
		defer close(c.done)
		_, _ = c.container.Wait() // The method outcome asks for the result again.
		for _, stream := range streams {
			_ = stream.Close()
		}
	}()
	return c, nil
}

func (a *Attempt) beginContainers(engine *container.Engine) {
	config := container.TaskConfig{
		Attempt:     a.task.Attempt,
		Volumes:     a.view.Folders(),
		Devices:     a.task.Devices,
		Limits:      a.containerLimits(),
		Images:      a.images,
		Pulls:       a.node.Pulls,
		Confinement: a.task.Confinement,
		Files:       a.view,
		Logger:      a.node.Logger,
	}
	if a.storageGrant != nil {
		config.Service = containerStorage{a}
	}
	if a.overridesImageUser() {
		config.User = &container.User{UID: a.user.uid, GID: a.user.gid, Name: a.user.name}
	}
	if a.isPersons() {
		config.User.Groups = a.user.credential.Groups
		config.User.AccessFiles = a.user.accessFiles
	}
	if a.hostsFile != "" {
		config.Extra = []volumes.Folder{{Source: a.hostsFile, MountPath: container.HostsFile, ReadOnly: true}}
	}
	if a.ssh != nil {
		config.Extra = append(config.Extra, a.ssh.Folders()...)
	}
	if a.sharesFolder() {
		config.Extra = append(config.Extra, volumes.Folder{Source: a.workspace.workDir(), MountPath: containerWorkDir})
		config.WorkingDir = containerWorkDir
	}
	a.mu.Lock()
	a.containers = engine.Task(config)
	a.mu.Unlock()
	a.meter.Add(a.containers)
	a.matchContainers()
	a.undo = append(a.undo, func() error { return a.containers.Close(a.ctx) })
}

// overridesImageUser reports whether the task's containers run as its scripts' user.
func (a *Attempt) overridesImageUser() bool {
	switch {
	case a.task.RunAsNonRoot || a.isPersons():
		return true
	case a.task.Confinement != nil:
		return !a.task.Confinement.ContainerRoot
	}
	return a.node.Users.chosen
}

var secretName = regexp.MustCompile(`^projects/[^/]+/secrets/[^/]+/versions/[^/]+$`)

// registryLogin returns a container's credentials. Either may be given as the name of a secret.
func (a *Attempt) registryLogin(c *batchpb.Runnable_Container) (username, password string, err error) {
	resolve := func(text string) (string, error) {
		if _, sent := a.task.Secrets[text]; sent || secretName.MatchString(text) {
			return a.secret(text)
		}
		return text, nil
	}
	username, usernameErr := resolve(c.GetUsername())
	password, err = resolve(c.GetPassword())
	return username, password, errors.Join(usernameErr, err)
}

func (c *containerRun) target() sampler.Target {
	return sampler.Target{PID: c.container.PID, InCgroup: true}
}

// reaped returns nothing, because it is the engine that reaps a container.
func (c *containerRun) reaped() model.Usage { return model.Usage{} }

func (c *containerRun) exited() <-chan struct{} { return c.done }

func (c *containerRun) terminate(cause error) bool {
	select {
	case <-c.done:
		return false
	default:
	}
	ctx := context.Background()
	if !c.endsGracefully(ctx, cause) {
		c.killErr = c.container.Kill(ctx)
	}
	return true
}

// endsGracefully asks the container to end, and waits for the grace period. A paused one must not run again.
func (c *containerRun) endsGracefully(ctx context.Context, cause error) bool {
	if c.attempt.isPaused() {
		return false
	}
	grace, release := c.attempt.beginGrace(cause)
	defer release()
	if err := c.container.Terminate(ctx); err != nil {
		return false
	}
	select {
	case <-c.done:
		return true
	case <-grace.Done():
		return false
	}
}

func (c *containerRun) outcome() model.Outcome {
	a := c.attempt
	err := c.killErr
	var result container.Result
	if err == nil {
		<-c.done
		result, err = c.container.Wait()
	}
	if err != nil {
		a.tell(c.index, "failed: "+err.Error())
		return model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseLaunchFailed, Detail: tasklog.Truncate(err.Error())}
	}
	outcome := model.Outcome{ExitCode: result.ExitCode}
	if result.ExitCode != 0 {
		outcome.Cause = model.CauseExitCode
	}
	return a.blameContainerLimits(c.index, outcome, result)
}
