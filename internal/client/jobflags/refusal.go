package jobflags

import (
	"fmt"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// mistakeStart matches the field and the line with which the server begins each mistake of a file.
var mistakeStart = lazyregexp.New(`(?m)^( *)([^\s:]+)( \(line \d+\))?: `)

// Reword puts a refusal of the job in terms of what the user wrote. The server has seen only the file that the
// flags made, so a field that a flag has set gets that flag's name, and any other gets its line in the user's file.
func (j *Job) Reword(refusal string) string {
	if j.document == nil {
		return refusal
	}
	original, _ := syntax.Parse(j.file, "taskGroups") // It is nil for a command, which has no file.
	return mistakeStart.ReplaceAllStringFunc(refusal, func(start string) string {
		parts := mistakeStart.FindStringSubmatch(start)
		indent, path, hasLine := parts[1], parts[2], parts[3] != ""
		if flag, isOfFlag := j.flagAt[path]; isOfFlag {
			return indent + flag + ": "
		}
		if hasLine && original != nil {
			if line := original.LineOf(path); line > 0 {
				return fmt.Sprintf("%s%s (line %d): ", indent, path, line)
			}
		}
		return indent + path + ": "
	})
}
