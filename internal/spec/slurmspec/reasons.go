package slurmspec

import "github.com/candor-batch/candor/internal/model"

var reasons = map[model.Code]string{
	model.InsufficientResources:    "Resources",
	model.GangUnschedulable:        "Resources",
	model.TopologyUnsatisfied:      "Resources",
	model.CloudStockout:            "Resources",
	model.NeverFits:                "PartitionConfig",
	model.NodeSelectorMismatch:     "BadConstraints",
	model.NodeUnavailable:          "ReqNodeNotAvail",
	model.DeviceUnhealthy:          "ReqNodeNotAvail",
	model.MachineStarting:          "PowerNotAvail",
	model.QueueLimit:               "QOSResourceLimit",
	model.QueueClosed:              "PartitionDown",
	model.QuotaExceeded:            "AssociationResourceLimit",
	model.ReservationUnavailable:   "Reservation",
	model.Maintenance:              "ReqNodeNotAvail, Reserved for maintenance",
	model.Priority:                 "Priority",
	model.DependencyPending:        "Dependency",
	model.DependencyNeverSatisfied: "DependencyNeverSatisfied",
	model.Held:                     "JobHeldUser",
	model.BeginTime:                "BeginTime",
	model.ParallelismLimit:         "JobArrayTaskLimit",
	model.NotPermitted:             "AccountNotAllowed",
}

// ReasonClientGone is the reason of a job that was released because its client had gone.
const ReasonClientGone = "InactiveLimit"

// ReasonTimeLimit is the reason for a QUEUE_LIMIT on time.
const ReasonTimeLimit = "PartitionTimeLimit"

// Reason is the one of Slurm's reason codes that comes nearest to a blocker's.
func Reason(code model.Code) string { return reasons[code] }
