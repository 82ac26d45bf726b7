package trust

import (
	"slices"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
)

func TestTakingAnyPermissionAwayForbidsTheJobsThatNeedIt(t *testing.T) {
	const script = "runnables: [{script: {text: x}}]"
	ownNodes, vms := model.Demand{Confined: true}, model.Demand{Confined: true, Pool: "cloud", NoAccount: true}
	container := func(fields string) string { return "runnables: [{container: {imageUri: x, " + fields + "}}]" }
	for _, c := range []struct {
		demand       model.Demand
		spec, fields string
		allow        model.Allow
	}{
		{ownNodes, script + ", environment: {secretVariables: {A: projects/lab/secrets/key/versions/1}}", "", model.Allow{Secrets: []string{"key"}}},
		{ownNodes, container("password: projects/rival/secrets/key/versions/1"), "", model.Allow{Secrets: []string{"projects/rival/secrets/key"}}},
		{ownNodes, script + ", volumes: [{gcs: {remotePath: reads/a}, mountPath: /mnt/a}]", "", model.Allow{Buckets: []string{"reads"}}},
		{ownNodes, script + ", volumes: [{nfs: {server: filer, remotePath: /a}, mountPath: /mnt/a}]", "", model.Allow{NFS: []string{"filer:/a"}}},
		{ownNodes, container(`volumes: ["/scratch/a:/a"]`), "", model.Allow{HostPaths: []string{"/scratch"}}},
		{ownNodes, container("options: --privileged"), "", model.Allow{Privileged: true}},
		{ownNodes, script, "notifications: [{pubsubTopic: projects/rival/topics/t}]", model.Allow{Topics: []string{"*"}}},
		{vms, script, "allocationPolicy: {serviceAccount: {email: a@b.c}}", model.Allow{ServiceAccounts: []string{"a@b.c"}}},
		{model.Demand{Confined: true, Pool: "cloud"}, script, "", model.Allow{ServiceAccounts: []string{DefaultAccount}}},
		{vms, script, "allocationPolicy: {instances: [{instanceTemplate: big}]}", model.Allow{InstanceTemplates: []string{"big"}}},
		{vms, script, "allocationPolicy: {instances: [{policy: {disks: [{existingDisk: d}]}}]}", model.Allow{Disks: []string{"d"}}},
	} {
		file := "{taskGroups: [{taskSpec: {" + c.spec + "}}], " + c.fields + "}"
		job, err := jobspec.Parse([]byte("---\n"+file), model.JobName{Project: "lab", Location: "local", ID: "job"})
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		d, project := c.demand, model.Project{Name: "lab", Allow: c.allow}
		if d.Needs, err = Check(job.Batch, &d, project); err != nil {
			t.Errorf("%s is refused: %v", file, err)
		}
		if migrated := Needs(job.Batch, &d, "lab"); !slices.Equal(migrated, d.Needs) {
			t.Errorf("%s needs %v when it is submitted, and %v when it is migrated", file, d.Needs, migrated)
		}
		if f := Recheck(&d, "lab", &model.ClusterConfig{Projects: []model.Project{project}}); f != nil {
			t.Errorf("%s is forbidden while it is allowed: %+v", file, f)
		}
		if f := Recheck(&d, "lab", &model.ClusterConfig{}); f == nil || len(f.Lacks) != 1 {
			t.Errorf("%s, without its permission: %+v", file, f)
		}
	}
}

func TestAWildcardCoversNoSecretOfAnotherProject(t *testing.T) {
	project := model.Project{Name: "lab", Allow: model.Allow{Secrets: []string{"*"}}}
	for name, want := range map[string]bool{"key": true, "projects/rival/secrets/key": false} {
		if got := Allows(project, model.Permission{List: model.AllowSecrets, Name: name}); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
