package slurm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/shared/textfile"
	"github.com/candor-batch/candor/internal/spec/indexes"
)

// readCommands settles what each copy runs.
func (r *stepRun) readCommands() error {
	if !r.multiProg {
		r.commands = slices.Repeat([][]string{r.command}, r.ask.Tasks)
		return nil
	}
	text, err := textfile.Read(r.command[0])
	if err != nil {
		return err
	}
	r.commands, err = parsePrograms(text, r.ask.Tasks, r.command[1:])
	if err != nil {
		return fmt.Errorf("%s: %w", r.command[0], err)
	}
	return nil
}

// parsePrograms reads the file of --multi-prog. Each line has some ranks, or * for the rest, and their command.
func parsePrograms(text string, tasks int, moreArgs []string) ([][]string, error) {
	commands := make([][]string, tasks)
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		list := strings.Fields(line)[0]
		ranks, err := ranksOfProgram(list, commands)
		if err != nil {
			return nil, err
		}
		for offset, rank := range ranks {
			if list == "*" {
				offset = rank
			}
			words, err := splitDirective(fillProgram(line[len(list):], rank, offset))
			if err != nil {
				return nil, err
			}
			if len(words) > 0 {
				commands[rank] = append(words, moreArgs...)
			}
		}
	}
	if rank := slices.IndexFunc(commands, func(command []string) bool { return command == nil }); rank >= 0 {
		return nil, fmt.Errorf("No executable program specified for task %d", rank)
	}
	return commands, nil
}

func ranksOfProgram(list string, commands [][]string) (ranks []int, err error) {
	if list == "*" {
		for rank, command := range commands {
			if command == nil {
				ranks = append(ranks, rank)
			}
		}
		return ranks, nil
	}
	ranks, err = indexes.Parse(list)
	if err != nil {
		return nil, err
	}
	for _, rank := range ranks {
		if rank >= len(commands) {
			return nil, fmt.Errorf("it names task %d, and the step has %d tasks", rank, len(commands))
		}
		if commands[rank] != nil {
			return nil, fmt.Errorf("it names task %d twice", rank)
		}
	}
	return ranks, nil
}

// fillProgram replaces %t and %o outside single quotes.
func fillProgram(text string, rank, offset int) string {
	numbers := strings.NewReplacer("%t", strconv.Itoa(rank), "%o", strconv.Itoa(offset))
	parts := strings.Split(text, "'")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = numbers.Replace(parts[i])
	}
	return strings.Join(parts, "'")
}
