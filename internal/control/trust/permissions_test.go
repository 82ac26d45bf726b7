package trust

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"pgregory.net/rapid"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
)

const script = "runnables: [{script: {text: x}}]"

var (
	onOwnNodes = model.Demand{}
	onVMs      = model.Demand{Pool: "cloud"}
	inPods     = model.Demand{Pool: "kube", InPods: true}
)

func container(fields string) string {
	return "runnables: [{container: {imageUri: x, " + fields + "}}]"
}

func volume(fields string) string {
	return script + ", volumes: [{mountPath: /mnt/in, " + fields + "}]"
}

func bucket(path string) string { return volume("gcs: {remotePath: " + path + "}") }

func secret(name string) string {
	return script + ", environment: {secretVariables: {A: " + name + "/versions/1}}"
}

// parse reads a job of the project lab from the fields of its task spec and its other fields.
func parse(t rapid.TB, taskSpec, fields string) *batchpb.Job {
	t.Helper()
	file := "---\n{taskGroups: [{taskSpec: {" + taskSpec + "}}], " + fields + "}"
	job, err := jobspec.Parse([]byte(file), model.JobName{Project: "lab", Location: "local", ID: "job"})
	if err != nil {
		t.Fatalf("%s: %v", file, err)
	}
	return job.Batch
}

func lab(allow model.Allow) model.Project { return model.Project{Name: "lab", Allow: allow} }

func clusterWith(allow model.Allow) *model.ClusterConfig {
	return &model.ClusterConfig{Projects: []model.Project{lab(allow)}}
}

func TestEachUseTakesItsPermission(t *testing.T) {
	privileged := model.Allow{Privileged: true}
	for _, c := range []struct {
		demand           model.Demand
		taskSpec, fields string
		allow            model.Allow
		field, remedy    string // what the refusal names
	}{
		{onOwnNodes, secret("projects/lab/secrets/key"), "", model.Allow{Secrets: []string{"key"}}, "secretVariables.A", "allow.secrets"},
		{onOwnNodes, container("password: projects/rival/secrets/key/versions/1"), "", model.Allow{Secrets: []string{"projects/rival/secrets/key"}}, "container.password", "allow.secrets"},
		{onOwnNodes, bucket("reads/a"), "", model.Allow{Buckets: []string{"reads"}}, "volumes[0].gcs.remotePath", "allow.buckets"},
		{onVMs, bucket("reads"), "", model.Allow{Buckets: []string{"reads"}}, "volumes[0].gcs.remotePath", "allow.buckets"},
		{inPods, bucket("reads"), "", model.Allow{Buckets: []string{"*"}}, "volumes[0].gcs.remotePath", "allow.buckets"},
		{onOwnNodes, volume("nfs: {server: filer, remotePath: /a/b}"), "", model.Allow{NFS: []string{"filer:/a"}}, "volumes[0].nfs", "allow.nfs"},
		{onOwnNodes, container(`volumes: ["/scratch/a:/a"]`), "", model.Allow{HostPaths: []string{"/scratch"}}, "container.volumes[0]", "allow.hostPaths"},
		{onOwnNodes, container(`options: "--mount type=bind,src=/,dst=/host"`), "", model.Allow{HostPaths: []string{"/"}}, "container.options", "allow.hostPaths"},
		{onOwnNodes, container(`volumes: ["named:/a"]`), "", privileged, "named volume", "allow.privileged"},
		{onOwnNodes, container("options: --privileged"), "", privileged, "container.options", "allow.privileged"},
		{onOwnNodes, container("options: --user 0"), "", privileged, "--user", "allow.privileged"},
		{onOwnNodes, container("options: --user 0"), "", model.Allow{ContainerRoot: true}, "--user", "allow.containerRoot"},
		{onOwnNodes, script, "notifications: [{pubsubTopic: projects/rival/topics/t}]", model.Allow{Topics: []string{"*"}}, "pubsubTopic", "allow.topics"},
		{onVMs, script, "allocationPolicy: {serviceAccount: {email: a@b.c}}", model.Allow{ServiceAccounts: []string{"a@b.c"}}, "serviceAccount.email", "allow.serviceAccounts"},
		{onVMs, script, "allocationPolicy: {instances: [{instanceTemplate: big}]}", model.Allow{InstanceTemplates: []string{"big"}}, "instanceTemplate", "allow.instanceTemplates"},
		{onVMs, script, "allocationPolicy: {instances: [{policy: {disks: [{existingDisk: d}]}}]}", model.Allow{Disks: []string{"d"}}, "policy.disks[0]", "allow.disks"},
	} {
		job := parse(t, c.taskSpec, c.fields)
		what := c.taskSpec + ", " + c.fields

		refused := c.demand
		err := Confine(job, &refused, lab(model.Allow{}))
		if !errors.Is(err, model.PermissionDenied) || !containsAll(err.Error(), "NOT_PERMITTED", c.field, c.remedy) {
			t.Errorf("%s, without its permission: got %v, want a refusal that names %s and %s", what, err, c.field, c.remedy)
		}

		d := c.demand
		if err := Confine(job, &d, lab(c.allow)); err != nil {
			t.Errorf("%s is refused: %v", what, err)
		}
		if f := Recheck(&d, "lab", clusterWith(c.allow)); f != nil {
			t.Errorf("%s is forbidden while it is allowed: %+v", what, f)
		}
		if f := Recheck(&d, "lab", &model.ClusterConfig{}); f == nil || len(f.Lacks) != 1 {
			t.Errorf("%s, once its permission is taken away: %+v", what, f)
		}
	}
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func TestWhereAPermissionEnds(t *testing.T) {
	allow := model.Allow{
		Buckets: []string{"reads/open"}, Secrets: []string{"*"}, HostPaths: []string{"/scratch"}, NFS: []string{"filer:/data"},
		ServiceAccounts: []string{"lab@x.y"},
	}
	const anotherAccount = "allocationPolicy: {serviceAccount: {email: owner@x.y}}"
	for _, c := range []struct {
		demand           model.Demand
		taskSpec, fields string
		accepted         bool
	}{
		{onOwnNodes, bucket("reads/open/2027"), "", true},
		{onOwnNodes, bucket("reads/opener"), "", false},
		{onOwnNodes, bucket("reads"), "", false},
		{onOwnNodes, volume("gcs: {remotePath: reads/open}, mountOptions: --implicit-dirs"), "", true},
		{onOwnNodes, volume("gcs: {remotePath: reads/open}, mountOptions: --log-file=/etc/x"), "", false},
		{onOwnNodes, volume("nfs: {server: filer, remotePath: /data}, mountOptions: addr=192.0.2.1"), "", false},
		{onOwnNodes, volume("nfs: {server: other, remotePath: /data}"), "", false},
		{onOwnNodes, secret("projects/lab/secrets/any"), "", true},
		{onOwnNodes, secret("projects/rival/secrets/any"), "", false},
		{onOwnNodes, container(`volumes: ["/scratch/a:/a"], options: --shm-size 1g`), "", true},
		{onOwnNodes, container(`volumes: ["/scratchy:/a"]`), "", false},
		{onOwnNodes, script, "notifications: [{pubsubTopic: projects/lab/topics/t}]", true},
		// A job may do as it likes with a machine of its own.
		{onVMs, container(`options: "--privileged -v /:/host"`), "", true},
		{onVMs, script, anotherAccount, false},
		// Only a VM is given a service account.
		{inPods, script, anotherAccount, true},
		{onOwnNodes, script, anotherAccount, true},
	} {
		d := c.demand
		if err := Confine(parse(t, c.taskSpec, c.fields), &d, lab(allow)); (err == nil) != c.accepted {
			t.Errorf("%s, %s in the pool %q: got %v", c.taskSpec, c.fields, d.Pool, err)
		}
	}
}

func TestContainerRootAllowsNothingElseOfPrivileged(t *testing.T) {
	for _, options := range []string{"--privileged", "--cap-add SYS_ADMIN", "--group-add 0", "--pid host", "--userns host", "-v named:/a"} {
		d := onOwnNodes
		err := Confine(parse(t, container("options: '--user 0 "+options+"'"), ""), &d, lab(model.Allow{ContainerRoot: true}))
		if err == nil || !strings.Contains(err.Error(), "set allow.privileged") || strings.Contains(err.Error(), "--user ") {
			t.Errorf("%s: got %v", options, err)
		}
	}
}

func TestOnlyContainersOnOwnNodesNeedAnAgentThatKnowsContainerRoot(t *testing.T) {
	withContainers := []model.Feature{model.FeatureContainers}
	for name, c := range map[string]struct {
		demand        model.Demand
		allowed, want bool
	}{
		"a container":            {demand: model.Demand{Features: withContainers}, allowed: true, want: true},
		"without the permission": {demand: model.Demand{Features: withContainers}},
		"a script":               {allowed: true},
		"in a pod":               {demand: model.Demand{Features: withContainers, Pool: "kube", InPods: true}, allowed: true},
	} {
		err := Confine(parse(t, script, ""), &c.demand, lab(model.Allow{ContainerRoot: c.allowed}))
		if err != nil || slices.Contains(c.demand.Features, model.FeatureContainerRoot) != c.want {
			t.Errorf("%s: got %v, %v", name, c.demand.Features, err)
		}
	}
}

func TestAContainerMayBindOnlyItsOwnHostsFile(t *testing.T) {
	for _, c := range []struct {
		source                 string
		hasHostsFile, accepted bool
	}{
		{"/etc/cloudbatch-taskgroup-hosts", true, true},
		{"/etc/cloudbatch-taskgroup-hosts", false, false},
		{"/etc/cloudbatch-taskgroup-hosts.d", true, false},
		{"/etc", true, false},
	} {
		job := parse(t, container(`volumes: ["`+c.source+`:/hosts"]`), "")
		job.GetTaskGroups()[0].RequireHostsFile = c.hasHostsFile
		d := onOwnNodes
		if err := Confine(job, &d, lab(model.Allow{})); (err == nil) != c.accepted {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAVMGetsTheDefaultAccountOnlyWhileThatIsAllowed(t *testing.T) {
	job := parse(t, script, "")
	without := onVMs
	if err := Confine(job, &without, lab(model.Allow{})); err != nil || !without.NoAccount {
		t.Errorf("without the permission: got %+v, %v", without, err)
	}
	with := onVMs
	if err := Confine(job, &with, lab(model.Allow{ServiceAccounts: []string{DefaultAccount}})); err != nil || with.NoAccount {
		t.Errorf("with the permission: got %+v, %v", with, err)
	}
	if Recheck(&with, "lab", &model.ClusterConfig{}) == nil {
		t.Error("the job keeps the account once the permission is taken away")
	}
}

func TestAJobAcceptedForPodsIsForbiddenOnVMs(t *testing.T) {
	nowVMs := &model.ClusterConfig{Pools: []model.Pool{{Name: inPods.Pool}}}
	d := inPods
	if f := Recheck(&d, "lab", nowVMs); f != nil {
		t.Errorf("an admin's job: got %+v", f)
	}
	d.Confined = true
	if f := Recheck(&d, "lab", nowVMs); f == nil || !f.PoolChanged {
		t.Errorf("a confined job: got %+v", f)
	}
}

// drawJob and drawAllow choose from the same few names, so that jobs are often accepted and often refused.
func drawJob(t *rapid.T) (*batchpb.Job, model.Demand) {
	taskSpec := oneOf(t, "task spec",
		script, bucket("reads"), bucket("reads/open/a"), volume("nfs: {server: filer, remotePath: /data}"),
		secret("projects/lab/secrets/key"), secret("projects/rival/secrets/key"),
		container("options: --privileged"), container("options: --user 0"),
		container(`volumes: ["/scratch/a:/a"]`), container(`volumes: ["/etc:/a", "/scratch:/b"]`))
	fields := oneOf(t, "fields",
		"", "notifications: [{pubsubTopic: projects/rival/topics/t}]", "allocationPolicy: {serviceAccount: {email: a@b.c}}",
		"allocationPolicy: {instances: [{instanceTemplate: big}]}", "allocationPolicy: {instances: [{policy: {disks: [{existingDisk: d}]}}]}")
	return parse(t, taskSpec, fields), oneOf(t, "where", onOwnNodes, onVMs, inPods)
}

// drawAllow adds random permissions to those of base.
func drawAllow(t *rapid.T, base model.Allow) model.Allow {
	more := func(list []string, names ...string) []string {
		return slices.Concat(list, someOf(t, "entries", append(names, "*")...))
	}
	return model.Allow{
		Buckets:           more(base.Buckets, "reads", "reads/open", "other"),
		Secrets:           more(base.Secrets, "key", "projects/lab/secrets/key", "projects/rival/secrets/key"),
		HostPaths:         more(base.HostPaths, "/scratch", "/scratch/a", "/etc"),
		NFS:               more(base.NFS, "filer:/data", "filer:/home"),
		Disks:             more(base.Disks, "d", "e"),
		ServiceAccounts:   more(base.ServiceAccounts, "a@b.c", DefaultAccount),
		InstanceTemplates: more(base.InstanceTemplates, "big", "small"),
		Topics:            more(base.Topics, "projects/rival/topics/t", "projects/rival/topics/u"),
		Privileged:        base.Privileged || rapid.Bool().Draw(t, "privileged"),
		ContainerRoot:     base.ContainerRoot || rapid.Bool().Draw(t, "containerRoot"),
	}
}

func TestCheckAcceptsExactlyWhenRecheckFindsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job, d := drawJob(t)
		allow := drawAllow(t, model.Allow{})
		err := Confine(job, &d, lab(allow))
		// This is also how the needs of a job from format 1 are found.
		needs := Needs(job, &d, "lab")
		if err == nil && !slices.Equal(needs, d.Needs) {
			t.Fatalf("Check finds the needs %v, and Needs %v", d.Needs, needs)
		}
		d.Needs = needs
		if f := Recheck(&d, "lab", clusterWith(allow)); (f == nil) != (err == nil) {
			t.Fatalf("Check says %v, and Recheck %+v", err, f)
		}
	})
}

func TestAllowingMoreNeverRefusesMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job, where := drawJob(t)
		less := drawAllow(t, model.Allow{})
		more := drawAllow(t, less)
		accepted := where
		if Confine(job, &accepted, lab(less)) != nil {
			return
		}
		if f := Recheck(&accepted, "lab", clusterWith(more)); f != nil {
			t.Fatalf("the accepted job is now forbidden: %+v", f)
		}
		if err := Confine(job, &where, lab(more)); err != nil {
			t.Fatalf("the same job is now refused: %v", err)
		}
	})
}

func TestNoPathEscapesAnAllowedFolder(t *testing.T) {
	project := lab(model.Allow{HostPaths: []string{"/scratch/lab"}})
	rapid.Check(t, func(t *rapid.T) {
		steps := rapid.SliceOfN(rapid.SampledFrom([]string{"..", ".", "", "scratch", "lab", "lab2", "..."}), 0, 6).Draw(t, "steps")
		// Walk the steps as the kernel would, to learn where the path really ends.
		at := []string{"scratch", "lab"}
		for _, step := range steps {
			switch step {
			case "", ".":
			case "..":
				at = at[:max(len(at)-1, 0)]
			default:
				at = append(at, step)
			}
		}
		isInside := len(at) >= 2 && at[0] == "scratch" && at[1] == "lab"

		source := "/scratch/lab/" + strings.Join(steps, "/")
		if got := Allows(project, model.Permission{List: model.AllowHostPaths, Name: source}); got != isInside {
			t.Fatalf("%s ends at %v: got %v", source, at, got)
		}
	})
}
