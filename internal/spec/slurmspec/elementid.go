package slurmspec

// An array's element has an id of its own, which no job's number reaches. Each job has a block of ids.
const (
	firstElementID = 1_000_000_000_000
	firstSpreadID  = 1_000_000_000_000_000
	idsOfAnArray   = 100_000
)

// ElementID is the id of an array's task, counted from the start of its job's block.
func ElementID(job int64, task int) int64 { return firstElementID + job*idsOfAnArray + int64(task) }

// SpreadElementID is the id of an array's task, counted from another place in the block for each job.
// Scripts make a port of an id's last four digits, so those of jobs that run together must differ.
func SpreadElementID(job int64, task int) int64 {
	return firstSpreadID + job*idsOfAnArray + (spread(job)+int64(task))%idsOfAnArray
}

// spread is where a job's ids begin in its block. Its last four digits keep a margin from the job's own
// number, near which the ids of plain jobs lie. The stride divides the rest in the golden ratio, which
// keeps any few consecutive jobs about as far apart as they can be.
func spread(job int64) int64 {
	const margin, rest, stride = 1000, 8000, 3055
	return (job + margin + job%rest*stride%rest) % idsOfAnArray
}

// ElementOf is the inverse of both ElementID and SpreadElementID.
func ElementOf(id int64) (job int64, task int, isElement bool) {
	if id < firstSpreadID {
		return (id - firstElementID) / idsOfAnArray, int(id % idsOfAnArray), id >= firstElementID
	}
	job = (id - firstSpreadID) / idsOfAnArray
	return job, int((id%idsOfAnArray + idsOfAnArray - spread(job)) % idsOfAnArray), true
}
