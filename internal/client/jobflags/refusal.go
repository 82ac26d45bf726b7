package jobflags

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
)

// mistakeStart matches the field and the line with which the server begins each mistake of a file.
var mistakeStart = regexp.MustCompile(`(?m)^( *)([^\s:]+)( \(line \d+\))?: `)

// Reword puts a refusal of the job in terms of what the user wrote. The server has seen only the file that the
// flags made, so a field that a flag has set gets that flag's name, and any other gets its line in the user's file.
func (j *Job) Reword(refusal string) string {
	if j.document == nil {
		return refusal
	}
	original := j.parseOriginal()
	return mistakeStart.ReplaceAllStringFunc(refusal, func(start string) string {
		parts := mistakeStart.FindStringSubmatch(start)
		indent, path, hasLine := parts[1], parts[2], parts[3] != ""
		if flag, isOfFlag := j.flagAt[path]; isOfFlag {
			return indent + flag + ": "
		}
		problems := []jobspec.Problem{{Path: path}}
		if hasLine && original != nil {
			original.Locate(problems)
		}
		if line := problems[0].Line; line > 0 {
			return fmt.Sprintf("%s%s (line %d): ", indent, path, line)
		}
		return indent + path + ": "
	})
}

// parseOriginal returns what can be read of the user's file, or nil.
func (j *Job) parseOriginal() *jobspec.Job {
	job, err := jobspec.Parse(j.file, model.JobName{})
	if flawed, ok := errors.AsType[*jobspec.FlawedError](err); ok {
		return flawed.Job
	}
	return job
}
