package runner

import (
	"fmt"

	"cloud.google.com/go/batch/apiv1/batchpb"
)

// setup is what prepare makes. It does not change while runnables run.
type setup struct {
	spec      batchpb.TaskSpec
	variables []variables // the job's own, for each runnable
	user      *User
	// extraVariables are what the launch, the job's token and its steps add for scripts.
	extraVariables variables
	commandsDir    string       // goes first on PATH, if it is set
	files          scriptFiles  // of the first runnable
	steps          *stepService // nil unless the task has steps
	// undo is called from last to first, when nothing of the task runs any more.
	undo []func() error
}

// prepare does all that comes before the first runnable.
func (a *Attempt) prepare() error {
	if err := a.reporter.Start(); err != nil {
		return nodeFault{fmt.Errorf("record the task's start: %w", err)}
	}
	if a.specErr != nil {
		return fmt.Errorf("read the task's spec: %w", a.specErr)
	}
	a.startTimeLimit()
	a.extraVariables = variables{}
	// Each stage may use what those before it have made.
	stages := []func() error{
		a.adaptToPod,
		a.chooseUser,
		a.offerStorage,
		a.prepareFolders,
		a.planOutputs,
		a.resolveVariables,
		a.makeGroup,
		a.serveSSH,
		a.addLaunchVariables,
		a.offerAPI,
		a.offerCommands,
		a.applyUmask,
		a.openScriptFiles,
		a.serveSteps,
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}
