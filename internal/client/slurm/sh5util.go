package slurm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/internal/shared/profile/hdf5"
	"github.com/candor-batch/candor/openapi/client"
)

const (
	// exitNoData is what is left of Slurm's error number in an exit code.
	exitNoData = 237
	// maxProfileBytes bounds a file that is read, as all of it is held in memory.
	maxProfileBytes = 1 << 30
)

// profiler is one run of sh5util, for one job.
type profiler struct {
	*session
	job                               string // as it is named, without steps
	steps                             list
	input, output, folder, user       string
	node, level, series, item         string
	extract, extractItem, list, saves bool
}

func sh5util(s *session, args []string) error {
	p, o := profiler{session: s}, s.options()
	var jobs list
	o.misuse = exitMisuse
	o.VarP(&jobs, "jobs", "j", "the jobs, as JOB or JOB.STEP")
	o.BoolVarP(&p.extract, "extract", "E", false, "write series of a merged file as CSV")
	o.BoolVarP(&p.extractItem, "item-extract", "I", false, "write one item of a series, across nodes, as CSV")
	o.BoolVarP(&p.list, "list", "L", false, "list the items of a series")
	o.StringVarP(&p.input, "input", "i", "", "the merged file (default ./job_JOB.h5)")
	o.StringVarP(&p.output, "output", "o", "", "the file to write (default ./job_JOB.h5, or ./extract_JOB.csv)")
	o.StringVarP(&p.node, "node", "N", "", "only this node")
	o.StringVarP(&p.level, "level", "l", "", "Node:Totals (default) or Node:TimeSeries")
	o.StringVarP(&p.series, "series", "s", "", "Energy, Filesystem, Network, GPU, Tasks or Task_N (default: all)")
	o.StringVarP(&p.item, "data", "d", "", "the item, such as RSS")
	o.StringVarP(&p.folder, "profiledir", "p", "", "merge the node-step files that Slurm wrote there, in place of Candor's stored profile")
	o.BoolVarP(&p.saves, "savefiles", "S", false, "keep the node-step files")
	o.StringVar(&p.user, "user", "", "whose folder in --profiledir has them (default: yours)")
	o.ignore("nothing more is logged", "verbose/v")
	if err := o.parse(args); err != nil {
		return err
	}
	p.extractItem = p.extractItem || p.item != "" && !p.extract && !p.list
	p.extract = p.extract || p.level+p.series+p.node != "" && !p.extractItem && !p.list
	if jobs == nil && p.input != "" && (p.extract || p.extractItem || p.list) {
		jobs = list{"0"}
	}
	if jobs == nil {
		s.complain("JobID must be specified.")
		return exit(exitMisuse)
	}
	var names []string
	steps := map[string]list{}
	for _, text := range jobs {
		job, step, hasStep := strings.Cut(text, ".")
		if !jobForm.MatchString(job) {
			return fmt.Errorf("Invalid job id: %s", text)
		} else if hasStep {
			steps[job] = append(steps[job], step)
		}
		if !slices.Contains(names, job) {
			names = append(names, job)
		}
	}
	if len(names) > 1 && p.input+p.output != "" {
		return errors.New("--input and --output name the file of one job, and --jobs lists several")
	}
	for _, p.job = range names {
		p.steps = steps[p.job]
		if err := p.run(); err != nil {
			return err
		}
	}
	return nil
}

var jobForm = regexp.MustCompile(`^\d+(_\d+)?$`)

func (p profiler) inform(format string, args ...any) { p.say("sh5util: "+format, args...) }

func (p profiler) run() error {
	merged := "./job_" + p.job + ".h5"
	if !p.extract && !p.extractItem && !p.list {
		return p.merge(cmp.Or(p.output, merged))
	}
	p.input = cmp.Or(p.input, merged)
	switch {
	case p.list:
		p.inform("Listing items from %s", p.input)
	case p.extractItem && (p.series == "" || p.item == ""):
		return errors.New("--item-extract needs --series and --data")
	case p.extractItem:
		p.output = cmp.Or(p.output, fmt.Sprintf("./%s_%s_%s.csv", filepath.Base(p.series), filepath.Base(p.item), p.job))
		p.inform("Extracting '%s' from '%s' data from %s into %s", p.item, p.series, p.input, p.output)
	default:
		p.output = cmp.Or(p.output, "./extract_"+p.job+".csv")
		p.inform("Extracting job data from %s into %s", p.input, p.output)
	}
	tables, err := p.tables()
	if err != nil {
		return err
	}
	if p.list {
		p.listItems(tables)
		return nil
	}
	var out bytes.Buffer
	if err := p.writeCSV(&out, tables); err != nil {
		return err
	}
	return os.WriteFile(p.output, out.Bytes(), 0o666)
}

func readProfile(path string) (*hdf5.Object, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.Size() > maxProfileBytes || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file of at most 1 GiB", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	root, err := hdf5.Unmarshal(data)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	return root, nil
}

func (p profiler) tables() ([]profile.Table, error) {
	root, err := readProfile(p.input)
	if err != nil {
		return nil, err
	}
	series, rank, _ := strings.Cut(strings.ToLower(p.series), "_")
	series = cmp.Or(map[string]string{"task": "tasks", "lustre": "filesystem"}[series], series)
	tables := slices.DeleteFunc((&profile.File{Object: *root}).Tables(), func(t profile.Table) bool {
		return !p.steps.has(t.Step) || p.node != "" && p.node != t.Node || series != "" && series != strings.ToLower(t.Series) || rank != "" && rank != t.Name
	})
	if len(tables) > 0 {
		return tables, nil
	}
	p.complain("Series %s not found", cmp.Or(p.series, "of any kind"))
	for _, step := range root.Child(profile.StepsGroup).All() {
		for _, node := range step.Child(profile.NodesGroup).All() {
			for _, a := range node.Attributes {
				if strings.EqualFold(a.Name, series+" Unavailable") {
					p.inform("it is unavailable on %s: %v", node.Name, a.Value)
					return nil, exit(exitNoData)
				}
			}
		}
	}
	return nil, exit(exitNoData)
}

func (p profiler) listItems(tables []profile.Table) {
	listed := map[string]bool{}
	for _, t := range tables {
		for i := 0; i < len(t.Columns) && !listed[t.Series]; i++ {
			if p.series == "" {
				p.print("%s %s", t.Series, t.Columns[i].Name)
			} else {
				p.print("%s", t.Columns[i].Name)
			}
		}
		listed[t.Series] = true
	}
}

func (p profiler) writeCSV(out *bytes.Buffer, tables []profile.Table) error {
	if p.extractItem {
		peak, err := profile.WriteItem(out, tables, p.item)
		if peak.Nodes == 0 {
			p.complain("Item %s not found in series %s; --list shows those that it has", p.item, p.series)
			return exit(exitNoData)
		}
		p.print("Step %s Maximum accumulated %s Value (%f) occurred at Time=%.0f", peak.Step, p.item, peak.Sum, peak.Elapsed)
		p.print("    Ave Node %f, Max Node %s (%f)", peak.Mean, peak.Node, peak.Value)
		return err
	}
	slices.SortStableFunc(tables, func(a, b profile.Table) int { return strings.Compare(a.Series, b.Series) })
	switch strings.ToLower(cmp.Or(p.level, "node:totals")) {
	case "node:totals":
		return profile.WriteTotals(out, tables)
	case "node:timeseries":
		return profile.WriteSamples(out, tables)
	}
	return fmt.Errorf("--level is Node:Totals or Node:TimeSeries, not %q", p.level)
}

func (p profiler) merge(output string) error {
	p.inform("Merging node-step files into %s", output)
	var file profile.File
	var inputs []string
	var err error
	if p.folder != "" {
		inputs, err = p.addNodeStepFiles(&file, output)
	} else {
		err = p.addStored(&file)
	}
	if err != nil {
		return err
	} else if len(file.Children) == 0 {
		p.inform("No node-step files found for jobid %s", p.job)
		return nil
	}
	data, err := file.Marshal()
	if err == nil { // it is whole and on disk before any input goes
		err = renameio.WriteFile(output, data, 0o666, renameio.WithTempDir(filepath.Dir(output)))
	}
	for i := 0; i < len(inputs) && err == nil && !p.saves; i++ {
		err = os.Remove(inputs[i])
	}
	return err
}

func (p profiler) addNodeStepFiles(file *profile.File, output string) (inputs []string, err error) {
	me, _ := user.Current() // without an account, --user must say
	if p.user == "" && me != nil {
		p.user = me.Username
	}
	folder := filepath.Join(p.folder, filepath.Base(p.user))
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	target, _ := os.Stat(output) // mostly there is none yet
	form := regexp.MustCompile(`^` + p.job + `_(batch|extern|\d+)_(.+)\.h5$`)
	for _, entry := range entries {
		parts, path := form.FindStringSubmatch(entry.Name()), filepath.Join(folder, entry.Name())
		if parts == nil || !p.steps.has(parts[1]) {
			continue
		}
		root, err := readProfile(path)
		if info, _ := os.Stat(path); err == nil && os.SameFile(info, target) {
			err = fmt.Errorf("--output is %s, one of the files to merge", path)
		} else if err == nil && (len(root.Children) != 1 || root.Child(parts[2]) == nil) {
			err = fmt.Errorf("%s is not the node-step file of node %s", path, parts[2])
		}
		if err != nil {
			return nil, err
		}
		nodes := file.Group(profile.StepsGroup, parts[1], profile.NodesGroup)
		nodes.Children, inputs = append(nodes.Children, root.Children[0]), append(inputs, path)
	}
	return inputs, nil
}

func (p profiler) addStored(file *profile.File) error {
	r, err := parseRef(p.job)
	if err != nil {
		return fmt.Errorf("Invalid job id: %s", p.job)
	}
	jobs, err := p.jobs(query{refs: []ref{r}})
	if len(jobs) == 0 {
		return err
	}
	j, params := jobs[0], &client.GetProfileParams{}
	if !r.isWhole() {
		params.Task = &j.tasks[0]
	}
	for more := true; more; {
		page, err := client.Decode[model.Profile](p.api.GetProfile(p.ctx, j.Project, j.Location, j.ID, params))
		if err != nil {
			return err
		}
		series := slices.DeleteFunc(profile.Latest(page.Series), func(s model.Series) bool { return !p.steps.has(s.Step) })
		file.Add(series, int(j.cpusPerTask()), j.elements != nil && r.isWhole())
		params.PageToken, more = &page.NextPageToken, page.NextPageToken != ""
	}
	return nil
}
