package slurm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// record is a row of sacctmgr, by the names of its fields. A missing field is empty, as Slurm shows one that is not set.
type record map[string]string

// indentation is the key under which a record has the spaces that precede its account in a tree.
const indentation = "indentation"

func (r record) only(fields string) record {
	kept := record{}
	for name := range strings.FieldsSeq(fields) {
		kept[name] = r[name]
	}
	return kept
}

// entity is something that sacctmgr lists.
type entity struct {
	name      string
	nameField string // the field that a name without a key is compared with
	// ownFields are those that it has without withassoc. They are empty if withassoc changes nothing.
	ownFields                 string
	format, associationFormat string
	load                      func(*session, *managerQuery) ([]record, error)
}

var entities = []*entity{
	{
		name: "accounts", nameField: "Account", ownFields: "Account Description Organization", load: loadAssociations,
		format: "Account,Description,Organization",
		associationFormat: "Cluster,ParentName,User,Share,Priority,GrpJobs,GrpNodes,GrpCPUs,GrpMemory,GrpSubmitJobs,GrpWall,GrpCPUMins," +
			"MaxJobs,MaxNodes,MaxCPUs,MaxSubmitJobs,MaxWall,MaxCPUMins,QOS,DefaultQOS",
	},
	{
		name: "associations", nameField: "Account", load: loadAssociations,
		format: "Cluster,Account,User,Partition,Share,Priority,GrpJobs,GrpTRES,GrpSubmitJobs,GrpWall,GrpTRESMins," +
			"MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmitJobs,MaxWall,MaxTRESMins,QOS,DefaultQOS,GrpTRESRunMins",
	},
	{
		name: "clusters", nameField: "Cluster", load: loadCluster,
		format: "Cluster,ControlHost,ControlPort,RPC,Share,GrpJobs,GrpTRES,GrpSubmitJobs,MaxJobs,MaxTRES,MaxSubmitJobs,MaxWall,QOS,DefaultQOS",
	},
	{
		name: "qos", nameField: "Name", load: loadQOS,
		format: "Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags,UsageThreshold,UsageFactor,GrpTRES,GrpTRESMins,GrpTRESRunMins," +
			"GrpJobs,GrpSubmitJobs,GrpWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MaxTRESPU,MaxJobsPU,MaxSubmitJobsPU,MaxTRESPA,MaxJobsPA,MaxSubmitJobsPA,MinTRES",
	},
	{name: "tres", nameField: "Name", load: loadTRES, format: "Type,Name%15,ID"},
	{
		name: "users", nameField: "User", ownFields: "User DefaultAccount AdminLevel", load: loadAssociations,
		format:            "User,DefaultAccount,AdminLevel",
		associationFormat: "Cluster,Account,Partition,Share,Priority,MaxJobs,MaxNodes,MaxCPUs,MaxSubmitJobs,MaxWall,MaxCPUMins,QOS,DefaultQOS",
	},
}

func entityNamed(word string) *entity {
	if strings.EqualFold(word, "acct") {
		word = "accounts"
	}
	if at := slices.IndexFunc(entities, func(e *entity) bool { return abbreviates(word, e.name, 1) }); at >= 0 {
		return entities[at]
	}
	return nil
}

func entityNames() string {
	return strings.Join(mapped(entities, func(e *entity) string { return e.name }), ", ")
}

// managerField is a field of sacctmgr.
type managerField struct {
	name    string
	aliases string
	header  string
	width   int
}

// managerFields are in the order in which abbreviations pick them.
var managerFields = []managerField{
	{"Account", "Acct", "Account", 10},
	{"AdminLevel", "", "Admin", 9},
	{"Cluster", "", "Cluster", 10},
	{"ControlHost", "", "ControlHost", 15},
	{"ControlPort", "", "ControlPort", 12},
	{"Coordinators", "", "Coord Accounts", 20},
	{"DefaultAccount", "DefAcct", "Def Acct", 10},
	{"DefaultQOS", "DefQOS", "Def QOS", 9},
	{"DefaultWCKey", "", "Def WCKey", 10},
	{"Description", "", "Descr", 20},
	{"Share", "Shares FairShare", "Share", 9},
	{"Flags", "", "Flags", 40},
	{"GraceTime", "", "GraceTime", 10},
	{"GrpCPUs", "", "GrpCPUs", 8},
	{"GrpCPUMins", "", "GrpCPUMins", 11},
	{"GrpJobs", "", "GrpJobs", 7},
	{"GrpJobsAccrue", "", "GrpJobsAccrue", 13},
	{"GrpMemory", "", "GrpMem", 7},
	{"GrpNodes", "", "GrpNodes", 8},
	{"GrpSubmitJobs", "", "GrpSubmit", 9},
	{"GrpTRES", "", "GrpTRES", 13},
	{"GrpTRESMins", "", "GrpTRESMins", 13},
	{"GrpTRESRunMins", "", "GrpTRESRunMin", 13},
	{"GrpWall", "", "GrpWall", 11},
	{"ID", "", "ID", 6},
	{"MaxCPUs", "MaxCPUsPerJob", "MaxCPUs", 8},
	{"MaxCPUMins", "MaxCPUMinsPerJob", "MaxCPUMins", 11},
	{"MaxCPUsPU", "MaxCPUsPerUser", "MaxCPUsPU", 9},
	{"MaxJobs", "", "MaxJobs", 7},
	{"MaxJobsAccrue", "", "MaxJobsAccrue", 13},
	{"MaxJobsPA", "MaxJobsPerAccount", "MaxJobsPA", 9},
	{"MaxJobsPU", "MaxJobsPerUser", "MaxJobsPU", 9},
	{"MaxNodes", "MaxNodesPerJob", "MaxNodes", 8},
	{"MaxNodesPU", "MaxNodesPerUser", "MaxNodesPU", 10},
	{"MaxSubmitJobs", "", "MaxSubmit", 9},
	{"MaxSubmitJobsPA", "MaxSubmitPA MaxSubmitJobsPerAccount", "MaxSubmitPA", 11},
	{"MaxSubmitJobsPU", "MaxSubmitPU MaxSubmitJobsPerUser", "MaxSubmitPU", 11},
	{"MaxTRES", "MaxTRESPerJob", "MaxTRES", 13},
	{"MaxTRESMins", "MaxTRESMinsPerJob", "MaxTRESMins", 13},
	{"MaxTRESPA", "MaxTRESPerAccount", "MaxTRESPA", 13},
	{"MaxTRESPerNode", "", "MaxTRESPerNode", 14},
	{"MaxTRESPU", "MaxTRESPerUser", "MaxTRESPU", 13},
	{"MaxWall", "MaxWallDurationPerJob", "MaxWall", 11},
	{"MinTRES", "MinTRESPerJob", "MinTRES", 13},
	{"Name", "", "Name", 10},
	{"NodeCount", "", "NodeCount", 9},
	{"NodeNames", "ClusterNodes", "NodeName", -15},
	{"Organization", "", "Org", 20},
	{"Partition", "", "Partition", 10},
	{"ParentName", "", "ParentName", 10},
	{"Preempt", "", "Preempt", 10},
	{"PreemptExemptTime", "", "PreemptExemptTime", 19},
	{"PreemptMode", "", "PreemptMode", 11},
	{"Priority", "", "Priority", 10},
	{"QOS", "QOSLevel", "QOS", 20},
	{"RPC", "", "RPC", 5},
	{"TRES", "", "TRES", 20},
	{"Type", "", "Type", 8},
	{"User", "Users", "User", 10},
	{"UsageFactor", "", "UsageFactor", 11},
	{"UsageThreshold", "", "UsageThres", 10},
	{"WCKeys", "", "WCKey", 10},
}

// treeWidth is that of the column of accounts in a tree.
const treeWidth = -20

// columns reads the format.
func (q *managerQuery) columns() (all []managerField, err error) {
	for _, text := range q.chooseFormat() {
		parts := accountingColumn.FindStringSubmatch(text)
		at := -1
		if parts != nil {
			at = slices.IndexFunc(managerFields, func(f managerField) bool { return f.isNamed(parts[1]) })
		}
		if at < 0 {
			return nil, fmt.Errorf("Unknown field '%s'", text)
		}
		column := managerFields[at]
		if width, _ := strconv.Atoi(parts[2]); width != 0 {
			column.width = width
		} else if column.name == "Account" && q.drawsTheTree {
			column.width = treeWidth
		}
		all = append(all, column)
	}
	return all, nil
}

func (f managerField) isNamed(word string) bool {
	names := strings.Fields(strings.ToLower(f.name + " " + f.aliases))
	return slices.ContainsFunc(names, func(name string) bool { return abbreviates(word, name, 1) })
}

func (q *managerQuery) chooseFormat() list {
	if q.format != nil {
		return q.format
	}
	format := splitList(q.entity.format)
	if q.withCoordinators {
		format = append(format, "Coordinators")
	}
	if q.withAssociations {
		format = append(format, splitList(q.entity.associationFormat)...)
	}
	if at := slices.Index(format, "Share"); q.withoutLimits && at >= 0 {
		return format[:at]
	}
	return format
}
