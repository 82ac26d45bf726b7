package jobform

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	groupPath      = "taskGroups[0]"
	specPath       = groupPath + ".taskSpec"
	taskCountPath  = groupPath + ".taskCount"
	cpuPath        = specPath + ".computeResource.cpuMilli"
	memoryPath     = specPath + ".computeResource.memoryMib"
	limitPath      = specPath + ".maxRunDuration"
	retriesPath    = specPath + ".maxRetryCount"
	queuePath      = "candor.queue"
	queueLabelPath = "labels.candor-queue"
)

var shownPaths = []string{
	textPath, imagePath, entrypointPath, commandsPath, taskCountPath, cpuPath, memoryPath, limitPath, retriesPath, queuePath, queueLabelPath,
}

// field is one box of the form. What is typed goes into the file even if it is wrong, so that the job's check reports it.
type field struct {
	// read returns the box's text, and why it is locked if it is.
	read  func(doc *syntax.Document) (text, lock string)
	write func(doc *syntax.Document, text string) error
}

var fields = map[string]field{
	"script":  {readScript, writeScript},
	"image":   {readImage, writeImage},
	"tasks":   {readTasks, plain(taskCountPath).write},
	"cpus":    {readCPUs, writeCPUs},
	"memory":  plain(memoryPath),
	"limit":   plain(limitPath),
	"retries": plain(retriesPath),
	"queue":   {readQueue, writeQueue},
}

func plain(path string) field {
	return field{
		read:  func(doc *syntax.Document) (string, string) { return readScalar(doc, path) },
		write: func(doc *syntax.Document, text string) error { return doc.Set(path, valueOf(text)) },
	}
}

func readScalar(doc *syntax.Document, path string) (text, lock string) {
	n := doc.Find(path)
	switch {
	case doc.IsBlocked(path), n != nil && n.Kind != syntax.Scalar:
		return "", fmt.Sprintf("The form cannot show the file's %s.", path[strings.LastIndex(path, ".")+1:])
	case n == nil:
		return "", ""
	}
	return n.Text, ""
}

// valueOf is nil for an empty box, and a number for one that holds a plain whole number.
func valueOf(text string) any {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil
	}
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number
	}
	return text
}

func readTasks(doc *syntax.Document) (text, lock string) {
	if list := doc.Find(groupPath + ".taskEnvironments"); list != nil && list.Kind == syntax.List {
		return strconv.Itoa(len(list.Children)), "There is one task for each of the file's taskEnvironments."
	}
	return readScalar(doc, taskCountPath)
}

const milli = 1000

func readCPUs(doc *syntax.Document) (text, lock string) {
	text, lock = readScalar(doc, cpuPath)
	return scaled(text, 1.0/milli), lock
}

func writeCPUs(doc *syntax.Document, text string) error {
	return doc.Set(cpuPath, valueOf(scaled(text, milli)))
}

// scaled multiplies a number as the job's reader would read it. Other text stays, and that reader refuses it.
func scaled(text string, factor float64) string {
	number, err := (&syntax.Node{Kind: syntax.Scalar, Quoted: true, Text: text}).AsFloat()
	if err != nil {
		return text
	}
	const exactDigits = 15
	return strconv.FormatFloat(number*factor, 'g', exactDigits, 64)
}

func readQueue(doc *syntax.Document) (text, lock string) {
	text, lock = readScalar(doc, queuePath)
	label, labelLock := readScalar(doc, queueLabelPath)
	return cmp.Or(text, label), cmp.Or(lock, labelLock)
}

var labelValue = regexp.MustCompile(`^[a-z0-9_-]{1,63}$`)

// writeQueue prefers the label, which gcloud can send too. But not every queue's name can be a label's value.
func writeQueue(doc *syntax.Document, text string) error {
	text = strings.TrimSpace(text)
	var option, label any
	switch {
	case text == "":
	case doc.Find(queuePath) != nil || !labelValue.MatchString(text):
		option = text
	default:
		label = text
	}
	if err := doc.Set(queuePath, option); err != nil {
		return err
	}
	return doc.Set(queueLabelPath, label)
}
