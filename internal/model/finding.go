package model

// Finding is the result of one of `candor doctor`'s checks.
type Finding struct {
	Subject string `json:"subject"`
	Level   string `json:"level"` // one of ok, warning and error
	Message string `json:"message"`
}

// The levels of a finding.
const (
	LevelOK      = "ok"
	LevelWarning = "warning"
	LevelError   = "error"
)
