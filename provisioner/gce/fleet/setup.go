package fleet

import (
	"cmp"
	"fmt"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/store"
)

// maxReboots is how many reboots a set-up may take. A new kernel needs one.
const maxReboots = 3

// followSetups follows each machine from its order until it is ready for tasks.
func (l *loop) followSetups() error {
	var starting []string
	for name, m := range l.Machines {
		if !m.Deleting && !m.setupRead {
			starting = append(starting, name)
		}
		if m.SilentSince.Equal(l.Now) { // It may have been stopped.
			l.surveySoon(m.cloud)
		}
		l.followReboot(m)
		l.followLaunches(m)
	}
	if len(starting) == 0 {
		return nil
	}
	// A machine may report to another server, which cannot wake this loop.
	l.WakeAt(l.Now.Add(l.Poll / 3))
	setups, err := l.options.Store.Setups(l.Context, starting)
	if err != nil {
		return fmt.Errorf("read the machines' set-up: %w", err)
	}
	program, err := l.program()
	if err != nil {
		return err
	}
	for _, setup := range setups {
		if m := l.Machines[setup.Name]; !m.Busy {
			l.followSetup(m, setup, program)
		}
	}
	return nil
}

func (l *loop) followSetup(m *machine, setup store.Setup, program string) {
	if setup.Step != m.step || m.ordering() {
		m.step = setup.Step
		m.LastProgress = l.Now
	}
	for m.Reboots < min(len(setup.Reboots), maxReboots) {
		l.AddEvent(m.Owner, fmt.Sprintf("VM %s rebooted during set-up, in the step %q, with image %s (reboot %d of at most %d). Set-up goes on from that step.",
			m.Name, setup.Reboots[m.Reboots], m.Image, m.Reboots+1, maxReboots))
		m.Reboots++
		m.LastProgress = l.Now
		l.Save(m)
	}
	node, joined := l.View.Nodes[m.Name]
	failed := func(format string, args ...any) {
		l.giveUp(m, model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseSetupFailed, Detail: fmt.Sprintf(format, args...)})
	}
	timedOut := l.IsSetupOverdue(m)
	switch {
	case m.Served:
		m.setupRead = true
	case len(setup.Reboots) > maxReboots:
		l.giveUp(m, model.Outcome{ExitCode: model.ExitRebooted, Cause: model.CauseRebooted, Detail: fmt.Sprintf(
			"VM %s rebooted %d times during set-up, last in the step %q. Its image, %s, probably has an outdated kernel. "+
				"Try a newer image, or install what that step needs by hand, in the image or in a runnable; for GPU drivers, then leave out installGpuDrivers",
			m.Name, len(setup.Reboots), setup.Reboots[len(setup.Reboots)-1], m.Image)})
	case setup.Error != "" && m.Program != program:
		// The server was upgraded during the set-up, so the download failed its checksum.
		l.MarkForDeletion(m, provisioner.Requeued)
	case setup.Error != "":
		failed("VM %s, with image %s, failed in the set-up step %q: %s", m.Name, m.Image, setup.Step, setup.Error)
	case !timedOut:
	case joined:
		failed("VM %s, with image %s, joined but could hold no task for %s; its node was %s", m.Name, m.Image, l.options.SetupTimeout, node.State)
	case setup.Step == "":
		failed("VM %s, with image %s, never joined: it did not reach the server within %s. Check that the image boots and runs start-up scripts, and that %s can be reached from its network",
			m.Name, m.Image, l.options.SetupTimeout, l.options.AdvertiseURL)
	default:
		failed("VM %s, with image %s, never joined: the set-up step %q did not end within %s", m.Name, m.Image, setup.Step, l.options.SetupTimeout)
	}
}

// followLaunches takes a machine that can launch no task for one whose set-up has failed. The next would be set up alike.
func (l *loop) followLaunches(m *machine) {
	node := l.View.Nodes[m.Name]
	if !node.StartsNothing || m.Busy || m.Deleting {
		return
	}
	m.Served = false // It is no proof that the job's machines can work.
	detail := fmt.Sprintf("VM %s, with image %s, joined but could start no task: %s", m.Name, m.Image, node.Reason)
	l.giveUp(m, model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseSetupFailed, Detail: detail})
}

// giveUp reads the console of a machine whose set-up has failed, and deletes it.
// The job fails too, unless others of its machines show that this was bad luck.
func (l *loop) giveUp(m *machine, outcome model.Outcome) {
	m.Busy = true
	at := m.address()
	call(l, m.Pool, func(backend Backend) ([]byte, error) {
		return backend.Output(l.Context, at.Zone, at.Name)
	}, func(output []byte, err error) {
		m.Busy = false
		if m.Deleting {
			return
		}
		if err != nil {
			output = fmt.Appendf(nil, "The VM's serial output could not be read. %v\n", err)
		}
		l.MarkForDeletion(m, provisioner.Requeued)
		m.Owner.LostInSetup++
		if m.Owner.LostInSetup <= provisioner.ToleratedLosses && l.HasServed(m.Owner) {
			l.AddEvent(m.Owner, outcome.Detail+". Another VM takes its place.")
			return
		}
		l.failSetup(m, outcome, output)
	})
}

func (l *loop) failSetup(m *machine, outcome model.Outcome, output []byte) {
	l.Fail(m.Owner, poolapi.Failure{Machine: m.Name, Zone: m.Zone, Outcome: outcome, Output: output}, outcome.Detail+".")
}

// starting returns the blocker of a job that has machines on their way, or nil.
func (l *loop) starting(j *job) []model.Blocker {
	onTheWay := l.OnTheWay(j)
	if len(onTheWay) == 0 {
		return nil
	}
	last := onTheWay[len(onTheWay)-1]
	state := fmt.Sprintf("is at the set-up step %q", last.step)
	switch o := l.orders[last.Request]; {
	case o != nil && o.refusal != nil:
		return []model.Blocker{o.refusal.blocker()}
	case last.SilentSince.IsZero() && l.View.Nodes[last.Name].Resetting:
		state = "is being reset after an earlier job"
	case last.Served:
		state = "does not respond, and may be rebooting"
	case o != nil:
		state = "is being created"
	case last.step == "":
		state = "is booting"
	}
	return []model.Blocker{explain.Transient(model.MachineStarting,
		fmt.Sprintf("it has %s on the way: %s in %s %s", countVMs(len(onTheWay), cmp.Or(last.Shape.Type, last.Offer)), last.Name, last.Zone, state))}
}
