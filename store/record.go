package store

import "github.com/candor-batch/candor/store/record"

// Those who read and write records need not import their package as well.
type (
	Job           = record.Job
	Progress      = record.Progress
	Wait          = record.Wait
	Attempt       = record.Attempt
	Rerun         = record.Rerun
	AuditEntry    = record.AuditEntry
	Node          = record.Node
	Operation     = record.Operation
	OperationName = record.OperationName
	Admins        = record.Admins
)
