package record

import (
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Node is what is kept of a node.
type Node struct {
	Name           string `json:"-"`
	CredentialHash []byte `json:"-"`

	AgentID string `json:"agentId"`
	Process string `json:"process"`
	BootID  string `json:"bootId"`

	// These are set for a pool's machine, which serves one job. A pod has no zone.
	Job  int64             `json:"job,omitempty"`
	Kind model.MachineKind `json:"kind,omitempty"`
	Zone string            `json:"zone,omitempty"`

	Info    model.NodeInfo `json:"info"`
	Devices []model.Device `json:"devices,omitempty"`

	DrainReason string          `json:"drainReason,omitempty"` // set while an admin has drained it
	DrainedBy   string          `json:"drainedBy,omitempty"`
	Down        bool            `json:"down,omitempty"`
	Left        bool            `json:"left,omitempty"` // the agent said that it was exiting
	State       model.NodeState `json:"state"`
	Reason      string          `json:"reason,omitempty"`
	Since       time.Time       `json:"since"`
}
