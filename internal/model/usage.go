package model

import "strings"

// Grouping is what a report of usage is divided by: one of the constants, or "label:" and a key.
type Grouping string

// The groupings other than labels.
const (
	ByUser    Grouping = "user"
	ByProject Grouping = "project"
	ByQueue   Grouping = "queue"
	ByPool    Grouping = "pool"
)

const labelGrouping = "label:"

// ByLabel groups by the value of one of a job's labels.
func ByLabel(key string) Grouping { return Grouping(labelGrouping + key) }

// Label is the key of the label that g groups by, if it groups by one.
func (g Grouping) Label() (key string, isLabel bool) {
	key, isLabel = strings.CutPrefix(string(g), labelGrouping)
	return key, isLabel && key != ""
}

// Check refuses what is no grouping.
func (g Grouping) Check() error {
	if _, isLabel := g.Label(); isLabel || g == ByUser || g == ByProject || g == ByQueue || g == ByPool {
		return nil
	}
	return InvalidArgument.Errorf("usage is grouped by user, project, queue, pool or label:KEY, not by %q", g)
}

// ResourceTime is amounts of resources, each multiplied by a time.
type ResourceTime struct {
	CPUSeconds       float64            `json:"cpuSeconds"`
	MemoryMiBSeconds float64            `json:"memoryMibSeconds"`
	DeviceSeconds    map[string]float64 `json:"deviceSeconds"`
}

// Add adds another amount.
func (t *ResourceTime) Add(other ResourceTime) {
	t.CPUSeconds += other.CPUSeconds
	t.MemoryMiBSeconds += other.MemoryMiBSeconds
	t.DeviceSeconds = addSeconds(t.DeviceSeconds, other.DeviceSeconds)
}

// Over is the resources held for some seconds.
func (r *Resources) Over(seconds float64) ResourceTime {
	t := ResourceTime{
		CPUSeconds: float64(r.CPUMilli) / 1000 * seconds, MemoryMiBSeconds: float64(r.MemoryMiB) * seconds, DeviceSeconds: map[string]float64{},
	}
	for resource, count := range r.Devices {
		t.DeviceSeconds[resource] = float64(count) * seconds
	}
	return t
}

// addSeconds never returns nil, so that JSON always shows an object.
func addSeconds(sums, more map[string]float64) map[string]float64 {
	if sums == nil {
		sums = map[string]float64{}
	}
	for name, seconds := range more {
		sums[name] += seconds
	}
	return sums
}

// UsageReport is what was reserved and used in a range of time.
type UsageReport struct {
	Rows []UsageRow `json:"rows"`
}

// UsageRow is the sums for one group. Its ResourceTime is what was reserved.
type UsageRow struct {
	Key      string   `json:"key"`
	Subkeys  []string `json:"subkeys,omitempty"` // one for each grouping after the first
	Period   int      `json:"period,omitempty"`  // from 0, if the range is divided
	Attempts int64    `json:"attempts"`
	ResourceTime
	CPUUsedSeconds float64            `json:"cpuUsedSeconds"`
	VMSeconds      map[string]float64 `json:"vmSeconds"` // by machine type
}

// Add adds the sums of another row.
func (r *UsageRow) Add(other *UsageRow) {
	r.Attempts += other.Attempts
	r.ResourceTime.Add(other.ResourceTime)
	r.CPUUsedSeconds += other.CPUUsedSeconds
	r.VMSeconds = addSeconds(r.VMSeconds, other.VMSeconds)
}

// Total is the sum of all rows.
func (r *UsageReport) Total() (total UsageRow) {
	for i := range r.Rows {
		total.Add(&r.Rows[i])
	}
	return total
}

// Capacity is what the own nodes have had to offer in a range of time.
type Capacity struct {
	Total ResourceTime `json:"total"`
	Down  ResourceTime `json:"down"` // the part for which they were drained, stopped or lost
}
