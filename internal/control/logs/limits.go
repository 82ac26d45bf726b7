package logs

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

const (
	gib = 1 << 30
	// defaultBudget is a project's, unless the cluster file names one or the disk is small.
	defaultBudget = 100 * gib
	// refreshEvery is how soon the writer notices the room that a removal has freed.
	refreshEvery = time.Second
)

// Budget is how many bytes of output a project may have stored.
func (o *Options) Budget(project string) int64 { return budget(o.Config(), project, o.Disk) }

func budget(config *model.ClusterConfig, project string, disk *Disk) int64 {
	for _, p := range config.Projects {
		if p.Name == project && p.MaxLogGiB > 0 {
			return int64(p.MaxLogGiB * gib)
		}
	}
	if disk != nil {
		return min(defaultBudget, disk.total/4)
	}
	return defaultBudget
}

const (
	budgetNotice = "output is cut here: the logs of project %s have reached their budget of %.3g GiB; " +
		"delete jobs that are no longer needed, or have an admin raise the project's maxLogGib"
	diskNotice = "output is cut here: the database's disk is nearly full; " +
		"delete jobs that are no longer needed, or have an admin make room on that disk"
)

// limits decides which output is stored. The database has the counts. Between two
// readings of them, limits adds what it has admitted to its own copy.
type limits struct {
	config func() *model.ClusterConfig
	disk   *Disk

	readAt    time.Time
	projectOf map[int64]string
	stored    map[string]int64 // by project
	diskRoom  diskRoom
}

// refresh reads what admit needs to know for some jobs.
func (l *limits) refresh(ctx context.Context, conn *store.OutputWriter, jobs []int64) error {
	if time.Since(l.readAt) > refreshEvery {
		l.readAt = time.Now()
		l.projectOf = map[int64]string{}
		l.stored = map[string]int64{}
		l.diskRoom.reusableIsKnown = false
	}
	unknown := slices.DeleteFunc(jobs, func(job int64) bool { return l.projectOf[job] != "" })
	if len(unknown) > 0 {
		if err := l.readProjects(ctx, conn, unknown); err != nil {
			return err
		}
	}
	if l.disk == nil {
		return nil
	}
	l.diskRoom.observe(l.disk.free(), l.disk.reserve)
	if l.diskRoom.inReserve && !l.diskRoom.reusableIsKnown {
		reusable, err := conn.ReusableBytes(ctx)
		if err != nil {
			return err
		}
		// New rows do not fill the old pages exactly.
		l.diskRoom.reusable = reusable - l.disk.reserve/16
		l.diskRoom.reusableIsKnown = true
	}
	return nil
}

func (l *limits) readProjects(ctx context.Context, conn *store.OutputWriter, jobs []int64) error {
	outputs, err := conn.ProjectOutputs(ctx, jobs)
	if err != nil {
		return err
	}
	for _, o := range outputs {
		if _, known := l.stored[o.Project]; !known {
			// Purging deleted jobs can take long, and must not keep a project from printing.
			// Leaving them out costs a query, so it is done only where it may matter.
			if o.Bytes >= budget(l.config(), o.Project, l.disk)/2 {
				o.Bytes, err = conn.UndeletedBytes(ctx, o.Project)
			}
			if err != nil {
				return err
			}
			l.stored[o.Project] = o.Bytes
		}
		l.projectOf[o.Job] = o.Project
	}
	return nil
}

// admit is an admitter. It lets a limit be passed by one report, so that it
// never admits a small report right after it has refused a large one.
func (l *limits) admit(job, bytes int64) (refusal string) {
	project := l.projectOf[job]
	if limit := budget(l.config(), project, l.disk); l.stored[project] >= limit {
		return fmt.Sprintf(budgetNotice, project, float64(limit)/gib)
	}
	if !l.diskRoom.take(bytes) {
		return diskNotice
	}
	l.stored[project] += bytes
	return ""
}

// diskRoom is what the reserve of free disk leaves for output.
type diskRoom struct {
	inReserve bool // less than the reserve is free
	critical  bool // less than a quarter of it is
	// reusable is the room of removed output within the database's files. New output may take it without using the reserve.
	reusable        int64
	reusableIsKnown bool
}

func (d *diskRoom) observe(free, reserve int64) {
	d.critical = free < reserve/4
	if d.inReserve {
		// Free room wavers with the write-ahead log. Without this margin, logs would be cut again and again.
		reserve += reserve / 4
	}
	d.inReserve = free < reserve
}

func (d *diskRoom) take(bytes int64) bool {
	if !d.inReserve {
		return true
	}
	if d.critical || d.reusable <= 0 {
		return false
	}
	d.reusable -= bytes
	return true
}

const (
	// cutAfter is how long Postgres must have refused output for lack of room before output is given up.
	// Until then agents keep it, so a disk that is full for a moment costs none.
	cutAfter = 30 * time.Second
	// forgetAfter is how long after such a refusal the disk counts as having room again.
	forgetAfter = 15 * time.Second
)

// diskErrors is the latest run of Postgres's refusals for lack of room. It is
// all that a server knows of the disk of an external database.
type diskErrors struct {
	mu          sync.Mutex
	first, last time.Time
	largest     int64 // the bytes of the largest batch that was refused
	storedSince int64 // the bytes that were stored after the last refusal
}

// add notes the refusal of a batch, and reports whether refusals have gone on for cutAfter. A run of them is
// over once as much has been stored as was refused. Less proves nothing, since it may fit in a table's last page.
func (d *diskErrors) add(now time.Time, bytes int64) (lasting bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	hasHadRoom := d.storedSince > 0 && d.storedSince >= d.largest
	if hasHadRoom || now.Sub(d.last) > forgetAfter {
		d.first = now
		d.largest = 0
	}
	d.last = now
	d.largest = max(d.largest, bytes)
	d.storedSince = 0
	return now.Sub(d.first) >= cutAfter
}

// addStored notes a batch that Postgres has taken.
func (d *diskErrors) addStored(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.storedSince += bytes
}

func (d *diskErrors) areRecent() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Since(d.last) <= forgetAfter
}
