package record

import "time"

// The verbs of operations.
const (
	VerbCancel = "cancel"
	VerbDelete = "delete"
)

// OperationName names an operation.
type OperationName struct {
	Project, Location, ID string
}

func (n OperationName) String() string {
	return "projects/" + n.Project + "/locations/" + n.Location + "/operations/" + n.ID
}

// Operation is a cancellation or a deletion. It is done when its job has no
// task left on any node.
type Operation struct {
	Name       OperationName
	Position   int64
	Verb       string
	Job        int64
	Target     string
	Message    string
	CreateTime time.Time
	EndTime    time.Time
}
