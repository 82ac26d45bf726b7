package slurm

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/openapi/client"
)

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
	}
	if len(file.Children) == 0 {
		p.inform("No node-step files found for jobid %s", p.job)
		return nil
	}
	data, err := file.Marshal()
	if err != nil {
		return err
	}
	// The result is whole and on disk before any input is removed.
	if err := renameio.WriteFile(output, data, 0o666, renameio.WithTempDir(filepath.Dir(output))); err != nil {
		return err
	}
	if p.saveFiles {
		return nil
	}
	for _, input := range inputs {
		if err := os.Remove(input); err != nil {
			return err
		}
	}
	return nil
}

func (p profiler) addNodeStepFiles(file *profile.File, output string) (inputs []string, err error) {
	me, _ := user.Current() // Without an account, --user must be given.
	if p.user == "" && me != nil {
		p.user = me.Username
	}
	folder := filepath.Join(p.folder, filepath.Base(p.user))
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	form := regexp.MustCompile(`^` + p.job + `_(batch|extern|\d+)_(.+)\.h5$`)
	for _, entry := range entries {
		parts := form.FindStringSubmatch(entry.Name())
		if parts == nil || !p.steps.has(parts[1]) {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		root, err := readProfile(path)
		if err != nil {
			return nil, err
		}
		if isSameFile(path, output) {
			return nil, fmt.Errorf("--output is %s, one of the files to merge", path)
		}
		step, node := parts[1], parts[2]
		if len(root.Children) != 1 || root.Child(node) == nil {
			return nil, fmt.Errorf("%s is not the node-step file of node %s", path, node)
		}
		nodes := file.Group(profile.StepsGroup, step, profile.NodesGroup)
		nodes.Children = append(nodes.Children, root.Children[0])
		inputs = append(inputs, path)
	}
	return inputs, nil
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// addStored adds the profile that the server keeps for the job.
func (p profiler) addStored(file *profile.File) error {
	r, err := parseRef(p.job)
	if err != nil {
		return fmt.Errorf("Invalid job id: %s", p.job)
	}
	jobs, err := p.jobs(query{refs: []ref{r}})
	if len(jobs) == 0 {
		return err
	}
	j := jobs[0]
	params := &client.GetProfileParams{}
	if !r.isWhole() {
		params.Task = new(j.firstTask())
	}
	for {
		page, err := client.Decode[model.Profile](p.api.GetProfile(p.ctx, j.Project, j.Location, j.ID, params))
		if err != nil {
			return err
		}
		series := slices.DeleteFunc(profile.Latest(page.Series), func(s model.Series) bool { return !p.steps.has(s.Step) })
		file.Add(series, int(j.cpusPerTask()), j.elements != nil && r.isWhole())
		if page.NextPageToken == "" {
			return nil
		}
		params.PageToken = &page.NextPageToken
	}
}
