package model

import "fmt"

// The folders of a project's own bucket that Candor fills and empties.
const (
	UploadsFolder = "uploads/"
	OutputsFolder = "outputs/"
)

// JobOutputsFolder is where, in its project's own bucket, all outputs of a job lie.
func JobOutputsFolder(jobUID string) string { return OutputsFolder + jobUID + "/" }

// AttemptOutputsFolder holds one attempt's outputs, each under its path in the task's working folder.
// An attempt has a folder of its own, so that a retry's files are never mixed with an earlier run's.
func AttemptOutputsFolder(jobUID string, task, attempt int) string {
	return fmt.Sprintf("%stask-%d/attempt-%d/", JobOutputsFolder(jobUID), task, attempt)
}

// ExecutableMetadata is the key of an output's metadata that is "true" if the task's file could be run.
const ExecutableMetadata = "candor-executable"
