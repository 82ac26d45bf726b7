package model

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// ClusterEdit is one small change to the cluster file, which leaves all that it does
// not name as it is. Exactly one field is set, and each stands for one command.
type ClusterEdit struct {
	OpenQueue        string           `json:"openQueue,omitempty"`
	CloseQueue       string           `json:"closeQueue,omitempty"`
	SetQueue         *QueueEdit       `json:"setQueue,omitempty"`
	SetQuota         *QuotaEdit       `json:"setQuota,omitempty"`
	ShareReservation *ReservationEdit `json:"shareReservation,omitempty"`
	Allow            *AllowEdit       `json:"allow,omitempty"`
}

// QueueEdit changes some rules of a queue.
type QueueEdit struct {
	Name           string             `json:"name"`
	Limits         map[string]float64 `json:"limits,omitempty"`
	NoLimits       []string           `json:"noLimits,omitempty"`       // the keys of limits to drop
	MaxRunDuration *Duration          `json:"maxRunDuration,omitempty"` // 0 drops the limit
	Nodes          *string            `json:"nodes,omitempty"`          // "" drops the list
	NoNodeSelector []string           `json:"noNodeSelector,omitempty"` // the keys of labels to drop

	MaxPriority            *int   `json:"maxPriority,omitempty"`
	DefaultMemoryMiBPerCPU *int64 `json:"defaultMemoryMibPerCpu,omitempty"` // 0 drops the default
}

// QuotaEdit sets the limit of a quota, which is made if there is none.
type QuotaEdit struct {
	Project  string  `json:"project"`
	Location string  `json:"location"`
	Metric   string  `json:"metric"`
	Limit    float64 `json:"limit"`
}

// ReservationEdit lets one more project use a reservation.
type ReservationEdit struct {
	Name    string `json:"name"`
	Project string `json:"project"`
}

// AllowEdit adds an entry to one of the lists of a project's Allow, or turns on one of its switches.
type AllowEdit struct {
	Project string `json:"project"`
	List    string `json:"list"`
	Value   string `json:"value,omitempty"` // empty for a switch
}

// ClusterEditResult says what an edit did.
type ClusterEditResult struct {
	ConfigChange
	Message string `json:"message"` // one sentence on what is now true
}

// Command is the line that makes the edit when it is pasted into a shell.
func (e ClusterEdit) Command() string {
	switch {
	case e.OpenQueue != "":
		return commandLine("queue open", nil, e.OpenQueue)
	case e.CloseQueue != "":
		return commandLine("queue close", nil, e.CloseQueue)
	case e.SetQueue != nil:
		return commandLine("queue set", e.SetQueue.flags(), e.SetQueue.Name)
	case e.SetQuota != nil:
		// The scope is always given, because the admin's environment may have other defaults.
		scope := []string{"--project", e.SetQuota.Project, "--location", e.SetQuota.Location}
		return commandLine("quota set", scope, e.SetQuota.Metric, FormatAmount(e.SetQuota.Limit))
	case e.ShareReservation != nil:
		return commandLine("reservation share", nil, e.ShareReservation.Name, e.ShareReservation.Project)
	case e.Allow != nil && e.Allow.Value == "":
		return commandLine("project allow", nil, e.Allow.Project, e.Allow.List)
	case e.Allow != nil:
		return commandLine("project allow", nil, e.Allow.Project, e.Allow.List, e.Allow.Value)
	}
	return ""
}

func (e *QueueEdit) flags() (words []string) {
	for _, key := range slices.Sorted(maps.Keys(e.Limits)) {
		words = append(words, "--limit", key+"="+FormatAmount(e.Limits[key]))
	}
	for _, key := range e.NoLimits {
		words = append(words, "--no-limit", key)
	}
	if e.MaxRunDuration != nil {
		words = append(words, "--max-run-duration", e.MaxRunDuration.Exact())
	}
	if e.Nodes != nil {
		words = append(words, "--nodes", *e.Nodes)
	}
	for _, key := range e.NoNodeSelector {
		words = append(words, "--no-node-selector", key)
	}
	return words
}

func commandLine(command string, flags []string, args ...string) string {
	words := slices.Concat(args, flags)
	looksLikeFlag := func(arg string) bool { return strings.HasPrefix(arg, "-") }
	if slices.ContainsFunc(args, looksLikeFlag) {
		words = slices.Concat(flags, []string{"--"}, args)
	}
	return "candor " + command + " " + shellescape.QuoteCommand(words)
}

// FormatAmount writes an amount in full, and never with an exponent.
func FormatAmount(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }

// Exact writes a duration as people do, such as "2h" or "1h30m", and rounds nothing.
func (d Duration) Exact() string {
	if d == 0 {
		return "0"
	}
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return strings.Replace(text, "µ", "u", 1)
}
