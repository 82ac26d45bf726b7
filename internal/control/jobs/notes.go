package jobs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/clusterfile"
	"github.com/candor-batch/candor/internal/spec/jobspec"
)

// notesOn tells the user what will not be as the job file says.
func notesOn(job *jobspec.Job, d *model.Demand, config *model.ClusterConfig) []string {
	var notes []string
	if fields, where := notApplied(job, d); len(fields) > 0 {
		notes = append(notes, fmt.Sprintf("These fields are kept but not applied on %s: %s.", where, strings.Join(fields, ", ")))
	}
	notes = append(notes, notesOnSize(job, d)...)
	for _, n := range d.Notify {
		note := fmt.Sprintf("The notifications for %s are not applied until an admin maps that topic in the cluster file.", n.Topic)
		if config.Topic(n.Topic) == nil && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	if d.NoAccount && job.Batch.GetAllocationPolicy().GetServiceAccount() == nil {
		notes = append(notes, `The job names no service account, and its VMs do not get the default one: its project's allow.serviceAccounts lacks "default".`)
	}
	if d.UnixUser != "" && d.Pool != "" {
		notes = append(notes, fmt.Sprintf("The token's Unix user %s is not applied on pool %s, whose machines do not have the cluster's users.", d.UnixUser, d.Pool))
	}
	if d.WarnSignal != nil && timeLimit(d, config) == 0 {
		notes = append(notes, "The warning signal is not applied while neither the job nor its queue has a time limit.")
	}
	if d.SkipQuota {
		notes = append(notes, "The quota check is skipped, as the label "+model.SkipQuotaLabel+" asks. Hard quotas and the queue's limits still hold.")
	}
	return notes
}

// notApplied lists the job's fields that have no effect where it will run.
func notApplied(job *jobspec.Job, d *model.Demand) (fields []string, where string) {
	switch {
	case d.InPods:
		return job.NotAppliedInPods(), "pool " + d.Pool
	case d.Pool != "":
		return job.NotAppliedOnVMs(), "pool " + d.Pool
	}
	return job.NotApplied(), "own nodes"
}

// notesOnSize tells a job that names a machine type what its tasks get of it.
func notesOnSize(job *jobspec.Job, d *model.Demand) []string {
	types := job.MachineTypes()
	hasOwnVMs := d.Pool != "" && !d.InPods
	switch {
	case d.Share != nil:
		note := explain.ShareTaken(d)
		if gb := job.ScratchGB(); gb > 0 && !hasOwnVMs {
			note += fmt.Sprintf(" The %d GB of its new disks are not reserved: they are folders on the node's disk, which may have less room.", gb)
		}
		return []string{note}
	case len(types) > 0 && d.Defaults != (model.Defaults{}) && !hasOwnVMs:
		return []string{explain.DefaultsDespite(types[0], d)}
	}
	return nil
}

// notesOnSecrets warns of each secret that the first task would not find.
func (s *Service) notesOnSecrets(ctx context.Context, project string, spec *jobspec.Job) []string {
	secrets := spec.Secrets(0)
	for _, registry := range clusterfile.Logins(s.engine.Config().Project(project), spec.Batch.GetTaskGroups()[0].GetTaskSpec()) {
		secrets = append(secrets, registry.PasswordVersion())
	}
	slices.Sort(secrets)
	var notes []string
	for _, secret := range slices.Compact(secrets) {
		_, found, err := s.secrets.Open(ctx, secret)
		if err == nil && !found {
			notes = append(notes, "The secret "+secret+" does not exist, so tasks would fail to launch; `candor secret set` makes it.")
		}
	}
	return notes
}
