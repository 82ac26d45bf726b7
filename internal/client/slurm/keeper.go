package slurm

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// keeper is a second process that holds an allocation's lease. It renews the lease while its client is
// suspended by Ctrl-Z, and ends the job at once if that client is killed, which closes the pipe between them.
type keeper struct {
	process *exec.Cmd
	pipe    io.WriteCloser
}

const (
	// keeperWord, as salloc's first argument, makes it a keeper.
	keeperWord = "--keep-allocation"
	// keeperTimeout is how long a keeper tries to end its job while the server is away.
	keeperTimeout = 10 * time.Minute
)

// startKeeper returns nil if no process can be started. The lease then does all of the work, only later.
func startKeeper(l lease, settings []string) *keeper {
	program, err := os.Executable()
	if err != nil {
		return nil
	}
	process := exec.Command(program, keeperWord, l.job.Project, l.job.Location, l.job.ID, l.timeout.String())
	process.Args[0] = "salloc"
	process.Env = append(os.Environ(), settings...)
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // It outlives the terminal and the process group.
	pipe, err := process.StdinPipe()
	if err != nil || process.Start() != nil {
		return nil
	}
	return &keeper{process: process, pipe: pipe}
}

// dismiss ends the keeper, and leaves the job alone.
func (k *keeper) dismiss() {
	if k != nil {
		_ = k.process.Process.Kill() // It may have ended already.
		_ = k.process.Wait()
	}
}

// handOver leaves the end of the job to the keeper.
func (k *keeper) handOver(f farewell) {
	if k == nil {
		return
	}
	_ = json.NewEncoder(k.pipe).Encode(f) // If the keeper has gone, the lease runs out.
	_ = k.pipe.Close()
}

// keep is the keeper's side. Its arguments are the job's project, location and id, and the lease's timeout.
func keep(s *session, args []string) error {
	if len(args) != 4 {
		return errors.New(keeperWord + " is for salloc's own use")
	}
	timeout, err := time.ParseDuration(args[3])
	if err != nil {
		return err
	}
	if err := s.connect(); err != nil {
		return err
	}
	l := lease{api: s.api, job: model.JobName{Project: args[0], Location: args[1], ID: args[2]}, timeout: timeout}
	renewing, stopRenewing := context.WithCancel(s.ctx)
	go l.keepRenewing(renewing)
	var f farewell
	_ = json.NewDecoder(s.In).Decode(&f) // If the pipe closes without one, the client has died.
	stopRenewing()

	ctx, cancel := context.WithTimeout(s.ctx, keeperTimeout)
	defer cancel()
	for {
		err := l.end(ctx, f)
		if !mayPass(err) || !sleep(ctx, retryPause) {
			return err
		}
	}
}

// settingVariables stand for the flags that choose the server.
var settingVariables = map[string]string{
	"url": "CANDOR_URL", "token": "CANDOR_TOKEN", "project": "CANDOR_PROJECT", "location": "CANDOR_LOCATION", "data-dir": "CANDOR_DATA_DIR",
}

// settingsOf lists, as NAME=VALUE, the variables that have the effect of those flags.
func settingsOf(o *options) (pairs []string) {
	for flag, variable := range settingVariables {
		if !o.Changed(flag) {
			continue
		}
		value := o.text(flag)
		if flag == "data-dir" {
			value, _ = filepath.Abs(value) // This fails only without a current folder, where the flag would have failed too.
		}
		pairs = append(pairs, variable+"="+value)
	}
	return pairs
}
