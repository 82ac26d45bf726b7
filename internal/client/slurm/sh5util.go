package slurm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/shared/profile/hdf5"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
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
	job                                   string // as --jobs names it, without a step
	steps                                 list
	input, output, folder, user           string
	node, level, series, item             string
	extract, extractItem, list, saveFiles bool
}

func sh5util(s *session, args []string) error {
	p := profiler{session: s}
	o := s.options()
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
	o.BoolVarP(&p.saveFiles, "savefiles", "S", false, "keep the node-step files")
	o.StringVar(&p.user, "user", "", "whose folder in --profiledir has them (default: yours)")
	o.ignore("nothing more is logged", "verbose/v")
	if err := o.parse(args); err != nil {
		return err
	}
	// Without an option for the mode, the other options imply one.
	if p.merges() {
		p.extractItem = p.item != ""
		p.extract = !p.extractItem && p.level+p.series+p.node != ""
	}
	if jobs == nil && p.input != "" && !p.merges() {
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
		}
		if hasStep {
			steps[job] = append(steps[job], step)
		}
		if !slices.Contains(names, job) {
			names = append(names, job)
		}
	}
	if len(names) > 1 && p.input+p.output != "" {
		return errors.New("--input and --output name the file of one job, and --jobs lists several")
	}
	for _, job := range names {
		p.job = job
		p.steps = steps[job]
		if err := p.run(); err != nil {
			return err
		}
	}
	return nil
}

var jobForm = lazyregexp.New(`^\d+(_\d+)?$`)

// merges reports whether the run makes a merged file, rather than reading one.
func (p profiler) merges() bool { return !p.extract && !p.extractItem && !p.list }

func (p profiler) inform(format string, args ...any) { p.say("sh5util: "+format, args...) }

func (p profiler) run() error {
	merged := "./job_" + p.job + ".h5"
	if p.merges() {
		return p.merge(cmp.Or(p.output, merged))
	}
	p.input = cmp.Or(p.input, merged)
	switch {
	case p.list:
		p.inform("Listing items from %s", p.input)
	case p.extractItem && (p.series == "" || p.item == ""):
		return errors.New("--item-extract needs --series and --data")
	case p.extractItem:
		defaultOutput := fmt.Sprintf("./%s_%s_%s.csv", filepath.Base(p.series), filepath.Base(p.item), p.job)
		p.output = cmp.Or(p.output, defaultOutput)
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
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Size() > maxProfileBytes || !info.Mode().IsRegular() {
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
