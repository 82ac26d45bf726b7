package jobform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

// The form shows a job with one runnable: a script, or a container whose shell runs the script.
const (
	runnablesPath  = specPath + ".runnables"
	runnablePath   = runnablesPath + "[0]"
	scriptPath     = runnablePath + ".script"
	textPath       = scriptPath + ".text"
	containerPath  = runnablePath + ".container"
	imagePath      = containerPath + ".imageUri"
	entrypointPath = containerPath + ".entrypoint"
	commandsPath   = containerPath + ".commands"

	shell = "/bin/sh"
)

func isContainer(doc *syntax.Document) bool { return doc.Find(containerPath) != nil }

// hasOnly reports whether the object at a path, if there is one, has no members but these.
func hasOnly(doc *syntax.Document, path string, keys ...string) bool {
	object := doc.Find(path)
	return object == nil || !slices.ContainsFunc(object.Children, func(member syntax.Node) bool {
		return !slices.Contains(keys, syntax.Fold(member.Key))
	})
}

// runnableLock says why the form can show neither the script nor the image, if it cannot.
func runnableLock(doc *syntax.Document) string {
	if list := doc.Find(runnablesPath); list != nil && list.Kind == syntax.List && len(list.Children) > 1 {
		return fmt.Sprintf("The job has %d runnables, and the form can show only one.", len(list.Children))
	}
	hasBoth := isContainer(doc) && doc.Find(scriptPath) != nil
	if hasBoth || doc.Find(runnablePath+".barrier") != nil || !hasOnly(doc, scriptPath, "text") {
		return "The job's runnable is not simply a script's text or a container."
	}
	_, lock := readScalar(doc, textPath)
	_, imageLock := readScalar(doc, imagePath)
	return cmp.Or(lock, imageLock)
}

func readScript(doc *syntax.Document) (text, lock string) {
	if lock := runnableLock(doc); lock != "" {
		return "", lock
	}
	if !isContainer(doc) {
		return readScalar(doc, textPath)
	}
	entrypoint, commands := doc.Find(entrypointPath), doc.Find(commandsPath)
	switch {
	case entrypoint == nil && commands == nil:
		return "", ""
	case entrypoint != nil && entrypoint.Word() == shell && isShellScript(commands):
		return commands.Children[1].Text, ""
	}
	return "", "The container has an entrypoint or commands of its own."
}

func isShellScript(commands *syntax.Node) bool {
	isPair := commands != nil && commands.Kind == syntax.List && len(commands.Children) == 2
	return isPair && commands.Children[0].Word() == "-c" && commands.Children[1].Kind == syntax.Scalar
}

func writeScript(doc *syntax.Document, text string) error {
	if !isContainer(doc) {
		return doc.Set(textPath, text)
	}
	var entrypoint, commands any
	if strings.TrimSpace(text) != "" {
		entrypoint = shell
		commands = []any{"-c", text}
	}
	if err := doc.Set(entrypointPath, entrypoint); err != nil {
		return err
	}
	return doc.Set(commandsPath, commands)
}

func readImage(doc *syntax.Document) (text, lock string) {
	if lock := runnableLock(doc); lock != "" {
		return "", lock
	}
	return readScalar(doc, imagePath)
}

func writeImage(doc *syntax.Document, image string) error {
	image = strings.TrimSpace(image)
	script, lock := readScript(doc)
	fitsInAScript := lock == "" && hasOnly(doc, containerPath, "imageuri", "entrypoint", "commands")
	switch {
	case image != "" && !isContainer(doc):
		return intoContainer(doc, image, script)
	case image == "" && fitsInAScript:
		return outOfContainer(doc, script)
	}
	// A container with settings of its own stays even without an image, and the job's check asks for one.
	return doc.Set(imagePath, image)
}

func intoContainer(doc *syntax.Document, image, script string) error {
	if err := doc.Set(imagePath, image); err != nil {
		return err
	}
	if err := doc.Set(scriptPath, nil); err != nil {
		return err
	}
	return writeScript(doc, script)
}

func outOfContainer(doc *syntax.Document, script string) error {
	if err := doc.Set(textPath, script); err != nil {
		return err
	}
	return doc.Set(containerPath, nil)
}
