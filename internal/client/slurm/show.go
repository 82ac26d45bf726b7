package slurm

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/shared/textfile"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

func (c *control) show(words []string) error {
	if len(words) == 0 {
		return c.fail("too few arguments for keyword:show")
	}
	entity, name, _ := strings.Cut(words[0], "=")
	name = strings.Trim(strings.Join(append([]string{name}, words[1:]...), ","), ",")
	switch {
	case abbreviates(entity, "jobs", 1) || abbreviates(entity, "jobid", 1):
		return c.showJobs(name, false)
	case abbreviates(entity, "steps", 2):
		return c.showJobs(name, true)
	case abbreviates(entity, "nodes", 1) || abbreviates(entity, "nodename", 1):
		return c.showNodes(name)
	case abbreviates(entity, "partitions", 1) || abbreviates(entity, "partitionname", 1):
		return c.showPartitions(name)
	case abbreviates(entity, "reservations", 1) || abbreviates(entity, "reservationname", 1):
		return c.showReservations(name)
	case abbreviates(entity, "configuration", 1):
		return c.showConfig()
	case abbreviates(entity, "hostnames", 5), abbreviates(entity, "hostlistsorted", 5):
		return c.showHosts(strings.ToLower(entity), name)
	}
	return c.fail("invalid entity:%s for keyword:show ", entity)
}

// record prints lines of KEY=VALUE, leaving out the empty ones.
func (c *control) record(lines ...string) {
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	if c.oneLine {
		c.print("%s", strings.TrimSuffix(strings.Join(lines, " "), blank))
		return
	}
	for i, line := range lines {
		c.print("%s%s", strings.Repeat(" ", 3*min(i, 1)), strings.TrimSuffix(line, blank))
	}
	c.print("")
}

// blank is a line of a record that holds nothing, and is printed all the same.
const blank = "\u00a0"

func ifSet(value, format string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func (c *control) notFound(kind, name string) error {
	c.print("%s %s not found", kind, name)
	return exit(1)
}

func (c *control) showHosts(entity, list string) error {
	expands := strings.HasPrefix(entity, "hostn")
	if expands {
		list = cmp.Or(list, os.Getenv("SLURM_JOB_NODELIST"), os.Getenv("SLURM_NODELIST"))
	} else if strings.HasPrefix(list, "/") {
		text, err := textfile.Read(list)
		if err != nil {
			return err
		}
		list = strings.Join(strings.Fields(text), ",")
	}
	switch names, err := hostlist.Expand(list, maxHosts); {
	case list == "":
		c.complain("host list is empty")
	case err != nil:
		c.say("Invalid hostlist: %s", list)
	case expands:
		for _, name := range names {
			c.print("%s", name)
		}
	case len(entity) > len("hostlist"): // hostlistsorted
		c.print("%s", hostlist.Fold(slices.SortedFunc(slices.Values(names), hostlist.Compare)))
	default:
		c.print("%s", hostlist.Fold(names))
	}
	return nil
}
