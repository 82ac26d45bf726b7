package cli

import (
	"context"
	"errors"
	"fmt"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/jobflags"
	"github.com/candor-batch/candor/internal/client/terminal"
	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

// draft is the job that a command line stands for, before it is sent.
type draft struct {
	*jobflags.Job
	path   string // of the job file; empty for a command
	upload string // the folder to send, if there is one
	unsent string // a local file that the command names although no folder is sent
}

// readDraft finds the mistakes that need no server, so that none is started or called in vain.
func (a *app) readDraft(cmd *cobra.Command, args []string, flags *jobflags.Flags) (*draft, error) {
	path, command, err := fileOrCommand(cmd, args, flags)
	if err != nil {
		return nil, err
	}
	d := &draft{path: path, upload: flags.Upload}
	if path == "" {
		d.Job, err = flags.ForCommand(command)
		if err != nil {
			return nil, Usagef("%w", err)
		}
		if note := shellSyntaxNote(command); note != "" {
			a.screen.say(view.Escape("candor: " + note))
		}
		if d.upload == "" {
			d.unsent = firstLocalFile(command)
		}
	} else {
		file, err := a.readJobFile(cmd, path)
		if err != nil {
			return nil, err
		}
		d.Job, err = flags.ForFile(file)
		if err != nil {
			return nil, Usagef("%s: %w", fileName(path), err)
		}
	}
	if d.upload != "" {
		return d, checkUploadFolder(d.upload)
	}
	return d, nil
}

// useUpload makes the archive at url the job's working folder.
func (d *draft) useUpload(url string) error {
	if err := d.SetWorkdir(url); err != nil {
		return Usagef("--upload: %w", err)
	}
	return nil
}

// reword makes the server's refusal of the job speak of the user's flags and file.
func (d *draft) reword(err error) error {
	if refusal, ok := errors.AsType[*client.APIError](err); ok {
		refusal.Message = d.Reword(refusal.Message)
	}
	if d.path == "" {
		return err
	}
	return inFile(d.path, err)
}

// printDraft prints the file that would be submitted.
func (a *app) printDraft(ctx context.Context, d *draft) error {
	var heading string
	if d.upload != "" {
		// The archive's name has the project's bucket in it, and only the server knows a token's project.
		if err := a.connect(); err != nil {
			return err
		}
		if err := a.findProject(ctx); err != nil {
			return err
		}
		url, err := a.nameUpload(ctx, d.upload)
		if err != nil {
			return err
		}
		if err := d.useUpload(url); err != nil {
			return err
		}
		heading = view.Escape(fmt.Sprintf("# The folder was not sent. To send it, submit this file with --upload %s", shellescape.Quote(d.upload))) + "\n"
	}
	text := string(d.Bytes())
	switch {
	case d.path == "":
		var err error
		text, err = view.YAML(d.Bytes())
		if err != nil {
			return err
		}
	case terminal.Is(a.screen.stdout):
		text = view.EscapeLines(text)
	}
	return a.print(heading + text)
}
