package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/candor-batch/candor/internal/client/slurm/pmi"
	"github.com/candor-batch/candor/internal/shared/step"
)

func (r *stepRun) checkMPI() error {
	switch {
	case r.mpiType == "" || r.mpiType == "none" || r.mpiType == "pmi2":
		return nil
	case !strings.HasPrefix(r.mpiType, "pmix"):
		return fmt.Errorf("Invalid MPI type '%s', --mpi=list for acceptable types", r.mpiType)
	case r.ask.Tasks > 1: // A program that finds no PMIx may run as so many programs of one rank.
		return fmt.Errorf("Candor does not support --mpi=%s; use --mpi=pmi2 for MPICH and its relatives, and mpirun for Open MPI", r.mpiType)
	}
	return nil
}

// startMPI offers PMI also to a step that has not asked for it. Otherwise each copy of an MPI program would run alone.
func (r *stepRun) startMPI() {
	if r.mpiType == "pmi2" || r.mpiType == "" && r.ask.Tasks > 1 {
		r.mpi = pmi.NewServer(r.stepID(), mapped(r.nodeOf, func(n *stepNode) int { return n.id }))
	}
}

func (r *stepRun) mpiEnv(rank int) (env envList) {
	if r.mpi != nil {
		env.set(step.ChannelFD, "PMI_FD")
		env.set(r.stepID(), "PMI_JOBID")
		env.set(rank, "PMI_RANK")
		env.set(r.ask.Tasks, "PMI_SIZE")
	}
	return env
}

// answerMPI serves what a rank has written to its channel.
func (r *stepRun) answerMPI(rank int, data []byte) {
	var replies []pmi.Reply
	r.withMPI(func(server *pmi.Server) (err error) {
		replies, err = server.Receive(rank, data)
		return err
	})
	for _, reply := range replies {
		_ = r.nodeOf[reply.Rank].conn.Send(step.Message{Rank: reply.Rank, Channel: reply.Data}) // If the connection is broken, follow says so.
	}
}

// leaveMPI notes the end of a rank, and reports whether that was still a part of an MPI program.
func (r *stepRun) leaveMPI(rank int) (wasMember bool) {
	r.withMPI(func(server *pmi.Server) error {
		wasMember = server.IsMember(rank)
		return server.Exited(rank)
	})
	return wasMember
}

// withMPI calls the PMI server, if there is one. If the call fails, it ends the step.
func (r *stepRun) withMPI(call func(*pmi.Server) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.mpi == nil {
		return
	}
	err := call(r.mpi)
	if err == nil || r.isStopping {
		return
	}
	r.mpi = nil
	r.session.complain("%v", err)
	if abort, isAbort := errors.AsType[*pmi.AbortError](err); isAbort {
		r.abortCode = cmp.Or(abort.ExitCode&0xff, 1)
	}
	go r.stop()
}
