package profile

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile/hdf5"
)

// The names of Slurm's layout: /Steps/STEP/Nodes/NODE, and below that Tasks/RANK and the node's other series.
const (
	StepsGroup = "Steps"
	NodesGroup = "Nodes"
)

// File is a job's merged profile.
type File struct{ hdf5.Object }

// Latest keeps the series of each task's last attempt that has any.
func Latest(all []model.Series) []model.Series {
	last := map[int]int{}
	for _, s := range all {
		last[s.Task] = max(last[s.Task], s.Attempt)
	}
	return slices.DeleteFunc(all, func(s model.Series) bool { return s.Attempt < last[s.Task] })
}

// Add puts series in their places. One that is unavailable becomes an attribute of its node
// that says why. With byTask, each copy goes by its task's index, as an array's must.
func (f *File) Add(all []model.Series, cpusPerTask int, byTask bool) {
	for _, s := range all {
		nodes := f.Group(StepsGroup, s.Step, NodesGroup)
		isNew := nodes.Child(s.Node) == nil
		node := nodes.Group(s.Node)
		table := &hdf5.Object{Name: s.Name, Rows: s.Rows}
		if isNew {
			node.Attributes = []hdf5.Attribute{
				{Name: "Number of Tasks", Value: int32(0)}, {Name: "Start Time", Value: unknownTime}, {Name: "Node Index", Value: int32(len(nodes.Children) - 1)},
				{Name: "Node Name", Value: s.Node}, {Name: "CPUs per Task", Value: int32(cpusPerTask)},
			}
		}
		if s.Name == Tasks {
			table.Name = strconv.Itoa(s.Rank)
			if byTask {
				table.Name = strconv.Itoa(s.Task)
			}
		}
		place(node, table, s)
	}
}

const unknownTime = "Unknown"

func place(node, table *hdf5.Object, s model.Series) {
	if len(s.Rows) == 0 {
		if note := (hdf5.Attribute{Name: s.Name + " Unavailable", Value: s.Unavailable}); !slices.ContainsFunc(node.Attributes, func(a hdf5.Attribute) bool { return a.Name == note.Name }) {
			node.Attributes = append(node.Attributes, note)
		}
		return
	}
	for _, item := range Items[s.Name] {
		table.Columns = append(table.Columns, hdf5.Column{Name: item.Name, Real: item.Real})
	}
	table.Columns[Elapsed].Real = needsFractions(s.Rows)
	if node.Attributes[1].Value == unknownTime {
		node.Attributes[1].Value = time.Unix(int64(s.Rows[0][Epoch]-s.Rows[0][Elapsed]+0.5), 0).Format("Mon Jan 02 15:04:05 2006")
	}
	parent := node
	if s.Name == Tasks {
		parent = node.Group(Tasks)
	}
	for base, n := table.Name, 1; parent.Child(table.Name) != nil; n++ { // an array's tasks that shared the node
		table.Name = base + "." + strconv.Itoa(n)
	}
	parent.Children = append(parent.Children, table)
	node.Attributes[0].Value = int32(len(node.Child(Tasks).All()))
}

// needsFractions reports whether a series was sampled at an interval that is no whole number of seconds.
// Slurm's whole seconds would then give wrong rates. Its sh5util misreads the fractions in its totals, so a doubt counts against them.
func needsFractions(rows [][]float64) bool {
	const tolerance = 0.05 // for the delays of a busy node
	var lengths []float64
	for i := 1; i < len(rows); i++ {
		lengths = append(lengths, rows[i][Elapsed]-rows[i-1][Elapsed])
	}
	if len(lengths) == 0 {
		return false
	}
	slices.Sort(lengths)
	usual := lengths[len(lengths)/2]
	// The first interval may be half as long as the others, or half as long again.
	const enoughIntervals, shortestFirst = 5, 0.4
	if len(lengths) < enoughIntervals {
		return lengths[len(lengths)-1] < shortestFirst
	}
	return math.Abs(usual-math.Round(usual)) > tolerance*usual
}

// Marshal counts the steps and nodes, and makes the file.
func (f *File) Marshal() ([]byte, error) {
	steps := f.Group(StepsGroup).Children
	f.Attributes = []hdf5.Attribute{{Name: "Number of Steps", Value: int32(len(steps))}}
	for _, step := range steps {
		step.Attributes = []hdf5.Attribute{{Name: "Number of Nodes", Value: int32(len(step.Child(NodesGroup).All()))}}
	}
	return hdf5.Marshal(&f.Object)
}
