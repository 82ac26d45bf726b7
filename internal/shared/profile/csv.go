package profile

import (
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/shared/profile/hdf5"
)

// Table is a series in a file.
type Table struct {
	Step, Node, Series string
	*hdf5.Object
}

// Tables lists a file's series, in the order of their names.
func (f *File) Tables() (all []Table) {
	for _, step := range f.Child(StepsGroup).All() {
		for _, node := range step.Child(NodesGroup).All() {
			for _, series := range node.Children {
				for _, table := range append([]*hdf5.Object{series}, series.Children...) {
					if table.Columns != nil {
						all = append(all, Table{step.Name, node.Name, series.Name, table})
					}
				}
			}
		}
	}
	return all
}

// sheet writes CSV in which no name can be taken for a formula.
type sheet struct {
	*csv.Writer
	header []string
}

func (s *sheet) row(names []string, numbers []string) {
	cells := make([]string, 0, len(names)+len(numbers))
	for _, name := range names {
		if strings.IndexAny(strings.TrimLeft(name, " "), "=+-@\t\r\n") == 0 {
			name = "'" + name
		}
		cells = append(cells, name)
	}
	_ = s.Write(append(cells, numbers...)) // the error stays for close
}

// head writes a header whenever the columns change.
func (s *sheet) head(names ...string) {
	if !slices.Equal(names, s.header) {
		s.header = names
		s.row(names, nil)
	}
}

func (s *sheet) close() error {
	s.Flush()
	return s.Error()
}

func number(value float64, isReal bool) string {
	if isReal {
		return strconv.FormatFloat(value, 'f', 6, 64)
	}
	return strconv.FormatFloat(math.Round(value), 'f', 0, 64)
}

// WriteSamples writes every row of the tables.
func WriteSamples(w io.Writer, tables []Table) error {
	s := &sheet{Writer: csv.NewWriter(w)}
	for _, t := range tables {
		header := []string{"Step", "Node", "Series"}
		for _, c := range t.Columns {
			header = append(header, c.Name)
		}
		s.head(header...)
		for _, row := range t.Rows {
			numbers := make([]string, len(row))
			for i, value := range row {
				numbers[i] = number(value, t.Columns[i].Real)
			}
			s.row([]string{t.Step, t.Node, t.Name}, numbers)
		}
	}
	return s.close()
}

func summary(values []float64) (least, most, total float64) {
	for _, value := range values {
		total += value
	}
	return slices.Min(values), slices.Max(values), total
}

// WriteTotals writes a row for each table: how long it ran, and the range, sum and mean of each other item.
func WriteTotals(w io.Writer, tables []Table) error {
	s := &sheet{Writer: csv.NewWriter(w)}
	for _, t := range tables {
		if len(t.Rows) == 0 {
			continue
		}
		header, numbers := []string{"Step", "Node", "Series", t.Columns[0].Name}, []string{number(t.Rows[len(t.Rows)-1][0], t.Columns[0].Real)}
		for i := 1; i < len(t.Columns); i++ {
			c, values := t.Columns[i], make([]float64, len(t.Rows))
			for j, row := range t.Rows {
				values[j] = row[i]
			}
			least, most, total := summary(values)
			header = append(header, "Min_"+c.Name, "Max_"+c.Name, "Sum_"+c.Name, "Avg_"+c.Name)
			numbers = append(numbers, number(least, c.Real), number(most, c.Real), number(total, c.Real), number(total/float64(len(values)), true))
		}
		s.head(header...)
		s.row([]string{t.Step, t.Node, t.Name}, numbers)
	}
	return s.close()
}

// Column finds an item however it is spelt: CPU_Time, cputime, or as the manual has Megabytes_Read. It is -1 for none.
func (t Table) Column(item string) int {
	folded := strings.NewReplacer("_", "", " ", "").Replace(strings.ToLower(item))
	if name, renamed := manualNames[folded]; renamed {
		folded = name
	}
	return slices.IndexFunc(t.Columns, func(c hdf5.Column) bool { return strings.ToLower(c.Name) == folded })
}

var manualNames = map[string]string{
	"megabytesread": "readmb", "readmegabytes": "readmb", "megabyteswrite": "writemb", "writemegabytes": "writemb",
	"megabytesin": "inmb", "megabytesout": "outmb", "memory": "rss",
}

// Peak is the sample at which an item's sum over a step's nodes was highest.
type Peak struct {
	Step         string
	Elapsed, Sum float64
	Node         string
	Value, Mean  float64 // of that node, and of all
	Nodes        int
}

// WriteItem writes a row for each sample of a step: the item's least and greatest value among
// the tables, with their nodes, then its sum and mean.
func WriteItem(w io.Writer, tables []Table, item string) (peak Peak, err error) {
	s := &sheet{Writer: csv.NewWriter(w)}
	s.head("Step", "ElaspedTime", "MinNode", "MinValue", "MaxNode", "MaxValue", "Sum", "Avg", "NumNodes") // Slurm's spelling
	for len(tables) > 0 {
		end := slices.IndexFunc(tables, func(t Table) bool { return t.Step != tables[0].Step })
		if end < 0 {
			end = len(tables)
		}
		for sample := 0; ; sample++ {
			if written := s.itemRow(tables[:end], item, sample, &peak); !written {
				break
			}
		}
		tables = tables[end:]
	}
	return peak, s.close()
}

func (s *sheet) itemRow(tables []Table, item string, sample int, peak *Peak) bool {
	var values []float64
	var nodes []string
	var elapsed float64
	hasFractions := false
	for _, t := range tables {
		if at := t.Column(item); sample < len(t.Rows) && at >= 0 {
			values = append(values, t.Rows[sample][at])
			nodes = append(nodes, t.Node)
			elapsed = max(elapsed, t.Rows[sample][Elapsed])
			hasFractions = hasFractions || t.Columns[Elapsed].Real
		}
	}
	if values == nil {
		return false
	}
	least, most, total := summary(values)
	isReal := slices.ContainsFunc(tables, func(t Table) bool { return t.Column(item) >= 0 && t.Columns[t.Column(item)].Real })
	lowest := nodes[max(0, slices.Index(values, least))]
	highest := nodes[max(0, slices.Index(values, most))]
	mean := total / float64(len(values))
	count := len(slices.Compact(slices.Clone(nodes)))
	s.row([]string{tables[0].Step, number(elapsed, hasFractions), lowest, number(least, isReal), highest},
		[]string{number(most, isReal), number(total, isReal), number(mean, true), strconv.Itoa(count)})
	if peak.Nodes == 0 || total > peak.Sum {
		*peak = Peak{Step: tables[0].Step, Elapsed: elapsed, Sum: total, Node: highest, Value: most, Mean: mean, Nodes: count}
	}
	return true
}
