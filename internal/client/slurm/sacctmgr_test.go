package slurm

import (
	"bufio"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

// listed answers a query about two projects, as ada would get it.
func listed(t *testing.T, layout listing, line string) string {
	t.Helper()
	q := &managerQuery{listing: layout}
	if err := q.read(strings.Fields(line)); err != nil {
		return err.Error()
	}
	columns, err := q.columns()
	if err != nil {
		return err.Error()
	}
	d := &directory{
		projects: []model.ProjectSummary{
			{Name: "genomics", Members: []model.Member{{User: "ada"}, {User: "bob", Admin: true}}, Accounts: []string{"Lab_7"}},
			{Name: "optics", Members: []model.Member{{User: "ada"}}},
		},
		defaults: map[string]string{"ada": "optics"},
		limits: limitsOf([]model.QuotaStatus{
			{Project: "optics", Location: "local", Metric: "CPUS", Limit: new(8.0)},
			{Project: "optics", Location: "local", Metric: "NVIDIA_L4_GPUS", Limit: new(2.0)},
			{Project: "optics", Location: "elsewhere", Metric: "MEMORY_MIB", Limit: new(1024.0)},
		}, "local"),
	}
	var out strings.Builder
	s := &session{out: bufio.NewWriter(&out)}
	q.write(s, columns, d.associations())
	if err := s.out.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestSacctmgrSelectsRecords(t *testing.T) {
	for line, want := range map[string]string{
		"user":                                                  "ada|optics|None bob|genomics|Administrator",
		"USERS Name=BOB Format=User":                            "bob",
		"user ada format=user,account":                          "ada|",
		"user ada withassoc format=account":                     "genomics Lab_7 optics",
		"user where account=lab_7,optics format=user":           "ada bob",
		"user nobody":                                           "",
		"user defaultaccount=optics format=u":                   "ada",
		"account format=account":                                "Lab_7 genomics optics root",
		"acct where user=bob format=acct":                       "Lab_7 genomics",
		"account Lab_7 WithAssoc format=parentname format=user": "genomics| |ada |bob",
		"assoc where user=ada onlydefaults format=account,qos":  "optics|normal",
		"assoc users= account=optics format=user,grptres":       "|cpu=8,gres/gpu:l4=2 ada|",
		"assoc user=ada cluster=other":                          "",
		"assoc user=ada partition=gpu":                          "",
		"assoc user=bob wolimits":                               "candor|genomics|bob| candor|Lab_7|bob|",
		"assoc colour=red":                                      "Unknown condition: colour=red",
		"assoc format=colour":                                   "Unknown field 'colour'",
	} {
		got := strings.Fields(listed(t, listing{bare: true, noHeader: true}, line))
		if strings.Join(got, " ") != want {
			t.Errorf("show %s: got %q, want %q", line, got, want)
		}
	}
}

// The layouts are those that Slurm 22.05 prints.
func TestSacctmgrLaysOutItsTables(t *testing.T) {
	for _, c := range []struct {
		layout     listing
		line, want string
	}{
		{listing{}, "user bob", "      User   Def Acct     Admin \n---------- ---------- --------- \n       bob   genomics Administ+ \n"},
		{listing{}, "assoc user=bob account=genomics format=account%-12,user%3", "Account      Use \n------------ --- \ngenomics     bob \n"},
		{listing{noHeader: true}, "user bob withassoc format=account%20", "            genomics \n               Lab_7 \n"},
		{listing{parsable: true}, "user bob format=user%1,adminlevel", "User|Admin|\nbob|Administrator|\n"},
		{listing{bare: true}, "assoc tree account=root,optics format=account,user", "Account|User\nroot|\n optics|\n  optics|ada\n"},
	} {
		if got := listed(t, c.layout, c.line); got != c.want {
			t.Errorf("show %s: got\n%swant\n%s", c.line, got, c.want)
		}
	}
}

func TestEachFieldOfSacctmgrIsFoundByItsOwnName(t *testing.T) {
	for _, f := range managerFields {
		for name := range strings.FieldsSeq(f.name + " " + f.aliases) {
			columns, err := (&managerQuery{format: list{name}}).columns()
			if err != nil || columns[0].name != f.name {
				t.Errorf("%s gives %v, %v", name, columns, err)
			}
		}
	}
	for _, e := range entities {
		if _, err := (&managerQuery{entity: e, withAssociations: true, withCoordinators: true}).columns(); err != nil {
			t.Errorf("the default format of %s: %v", e.name, err)
		}
	}
}
