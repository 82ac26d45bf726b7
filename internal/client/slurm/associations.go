package slurm

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/openapi/client"
)

const (
	rootAccount = "root"
	// onlyQOS stands for the lack of any, under the name that a new Slurm gives its first.
	onlyQOS = "normal"
)

// directory is the projects that the caller sees, as a tree of Slurm's accounts. Below the root are the
// projects, and below each project its other accounts. Every member of a project may use all of them.
type directory struct {
	projects []model.ProjectSummary
	defaults map[string]string // each user's default account
	limits   map[string]record // each project's quotas
}

func (s *session) loadDirectory() (*directory, error) {
	me, err := s.caller()
	if err != nil {
		return nil, err
	}
	visible, err := client.Decode[struct{ Projects []model.ProjectSummary }](s.api.ListProjects(s.ctx))
	if err != nil {
		return nil, s.loadFailure("assoc", err)
	}
	quotas, err := client.Decode[struct{ Quotas []model.QuotaStatus }](s.api.ListQuotas(s.ctx))
	if err != nil {
		return nil, s.loadFailure("assoc", err)
	}
	project, location, _ := s.host.Settings()
	d := &directory{projects: visible.Projects, defaults: map[string]string{}, limits: limitsOf(quotas.Quotas, location)}
	d.addCaller(me, project, os.Getenv("SBATCH_ACCOUNT"))
	return d, nil
}

// addCaller adds the project and the account that sbatch would use, since neither has to be declared.
func (d *directory) addCaller(me caller, project, account string) {
	find := func(name string) int {
		return slices.IndexFunc(d.projects, func(p model.ProjectSummary) bool { return p.Name == name })
	}
	if find(project) < 0 && me.Project == "" {
		d.projects = append(d.projects, model.ProjectSummary{Name: project, Members: []model.Member{{User: me.User, Admin: me.Role == "admin"}}})
	}
	project = cmp.Or(me.Project, project)
	d.defaults[me.User] = cmp.Or(account, project)
	at := find(project)
	if isLabel := account != "" && find(account) < 0; isLabel && at >= 0 && !slices.Contains(d.projects[at].Accounts, account) {
		d.projects[at].Accounts = append(d.projects[at].Accounts, account)
	}
}

// limitsOf words each project's quotas in a location as the limits of its account.
func limitsOf(quotas []model.QuotaStatus, location string) map[string]record {
	limits := map[string]record{}
	for _, q := range quotas {
		measure, known := model.MeasureOf(q.Metric)
		if !known || q.Limit == nil || q.Location != location {
			continue
		}
		if limits[q.Project] == nil {
			limits[q.Project] = record{}
		}
		r := limits[q.Project]
		amount := int64(*q.Limit)
		var tres string
		switch measure.Resource {
		case model.ResourceCPU:
			r["GrpCPUs"] = fmt.Sprint(amount)
			tres = "cpu=" + r["GrpCPUs"]
		case model.ResourceMemory:
			r["GrpMemory"] = mebibytes(amount)
			tres = "mem=" + r["GrpMemory"]
		default:
			g := gresOf(measure.Resource, amount)
			tres = fmt.Sprint("gres/", g.name, ifSet(g.kind, ":%s"), "=", amount)
		}
		r["GrpTRES"] = ifSet(r["GrpTRES"], "%s,") + tres
	}
	return limits
}

// associations lists each account, followed by its users, in the order of the tree.
func (d *directory) associations() []record {
	all := []record{accountRecord(rootAccount, "", 0)}
	for _, p := range d.projects {
		own := accountRecord(p.Name, rootAccount, 1)
		maps.Copy(own, d.limits[p.Name])
		all = append(all, own)
		all = append(all, d.members(p, p.Name, 2)...)
		for _, account := range p.Accounts {
			all = append(all, accountRecord(account, p.Name, 2))
			all = append(all, d.members(p, account, 3)...)
		}
	}
	return all
}

func accountRecord(name, parent string, depth int) record {
	return record{
		"Cluster": slurmspec.ClusterName, "Account": name, "Description": name, "Organization": name, "ParentName": parent,
		"Share": "1", "QOS": onlyQOS, indentation: strings.Repeat(" ", depth),
	}
}

func (d *directory) members(p model.ProjectSummary, account string, depth int) []record {
	return mapped(p.Members, func(m model.Member) record {
		d.defaults[m.User] = cmp.Or(d.defaults[m.User], p.Name)
		r := accountRecord(account, "", depth)
		r["User"] = m.User
		r["DefaultAccount"] = d.defaults[m.User]
		r["AdminLevel"] = "None"
		if m.Admin {
			r["AdminLevel"] = "Administrator"
		}
		return r
	})
}

func loadAssociations(s *session, q *managerQuery) ([]record, error) {
	d, err := s.loadDirectory()
	if err != nil {
		return nil, err
	}
	for i, c := range q.conditions {
		if c.field != "User" {
			continue
		}
		if q.conditions[i].values, err = s.owners(c.values); err != nil {
			return nil, err
		}
	}
	return d.associations(), nil
}

func loadCluster(s *session, _ *managerQuery) ([]record, error) {
	all, err := s.cluster()
	if err != nil {
		return nil, err
	}
	server := s.host.Server()
	return []record{{
		"Cluster": slurmspec.ClusterName, "ControlHost": server.Hostname(), "ControlPort": portOf(server), "Share": "1", "QOS": onlyQOS,
		"NodeCount": fmt.Sprint(len(all.nodes)), "NodeNames": namesOf(all.nodes), "TRES": totalTres(all.nodes),
	}}, nil
}

// totalTres adds up what some nodes have.
func totalTres(nodes []*node) string {
	var cpus, memory int64
	devices := map[string]int64{}
	for _, n := range nodes {
		cpus += n.cpus()
		memory += n.MemoryMiB
		for _, d := range n.Devices {
			devices[d.Resource]++
		}
	}
	return fmt.Sprintf("cpu=%d,mem=%s,node=%d,billing=%[1]d%[4]s", cpus, mebibytes(memory), len(nodes), deviceTres(devices))
}

func loadQOS(*session, *managerQuery) ([]record, error) {
	return []record{{
		"Name": onlyQOS, "ID": "1", "Description": "The only QOS", "Priority": "0", "GraceTime": "00:00:00", "PreemptMode": "cluster", "UsageFactor": "1.000000",
	}}, nil
}

func loadTRES(s *session, _ *managerQuery) (records []record, err error) {
	all, err := s.cluster()
	if err != nil {
		return nil, err
	}
	// Scripts know Slurm's ids, in which devices count from 1001.
	ids := map[string]int{"cpu": 1, "mem": 2, "node": 4, "billing": 5}
	for i, tres := range all.tresNames() {
		kind, name, _ := strings.Cut(tres, "/")
		records = append(records, record{"Type": kind, "Name": name, "ID": fmt.Sprint(cmp.Or(ids[tres], 1001+i-len(ids)))})
	}
	return records, nil
}
