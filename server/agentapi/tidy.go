package agentapi

import (
	"math"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/store"
)

// One value that Postgres refuses would fail the engine's commit, for all nodes,
// and again each time it was sent. So frames are made storable first.

const (
	maxNameBytes = 253
	maxTextBytes = 16 << 10
	maxDevices   = 4096
	maxClockSkew = 10 * time.Second // allows for a slow way to the server
	maxAmount    = 1 << 40
)

func tidy(frame *agentproto.FromAgent) error {
	ok := true
	if hello := frame.Hello; hello != nil {
		storable(&hello.Process, &hello.BootID)
		ok = tidyStatus(&hello.Status)
		for _, mark := range hello.Logged {
			ok = ok && small(mark.Attempt.Task, mark.Attempt.Number, mark.Seq)
		}
	}
	if frame.Status != nil {
		ok = ok && tidyStatus(frame.Status)
	}
	for i := range frame.Reports {
		ok = ok && tidyReport(&frame.Reports[i])
	}
	if !ok {
		return model.InvalidArgument.Errorf("the agent has sent a number that is out of range, or more than %d devices", maxDevices)
	}
	return nil
}

func storable(texts ...*string) {
	for _, text := range texts {
		*text = store.Storable((*text)[:min(len(*text), maxTextBytes)])
	}
}

func storableMap[K ~string](texts map[K]string) map[K]string {
	tidied := make(map[K]string, len(texts))
	for k, value := range texts {
		key := string(k)
		storable(&key, &value)
		tidied[K(key)] = value
	}
	return tidied
}

func storableTime(t *time.Time) {
	if *t = t.UTC().Truncate(time.Microsecond); t.Year() < 1970 {
		*t = time.Now().UTC()
	}
}

func small(numbers ...int) bool {
	for _, n := range numbers {
		if n < math.MinInt32 || n > math.MaxInt32 {
			return false
		}
	}
	return true
}

func tidyStatus(s *agentproto.Status) bool {
	info := &s.Info
	if skew := time.Since(s.Time).Abs(); !s.Time.IsZero() && skew > maxClockSkew {
		info.Warnings = append(info.Warnings, "its clock differs from the server's by "+skew.Round(time.Second).String()+": run NTP on both")
	}
	storable(&info.Address, &info.Version, &info.Arch, &info.Kernel, &info.Fault)
	info.Labels, info.Lacks = storableMap(info.Labels), storableMap(info.Lacks)
	for i := range info.Features {
		storable((*string)(&info.Features[i]))
	}
	for i := range info.Warnings {
		storable(&info.Warnings[i])
	}
	for i := range s.Devices {
		d := &s.Devices[i]
		storable(&d.ID, &d.Resource, &d.Code, &d.Message)
	}
	return len(s.Devices) <= maxDevices && min(info.CPUMilli, info.MemoryMiB) >= 0 && max(info.CPUMilli, info.MemoryMiB) <= maxAmount
}

func tidyReport(r *agentproto.Report) bool {
	storableTime(&r.Time)
	ok := small(r.Attempt.Task, r.Attempt.Number, r.Seq) && (r.Barrier == nil || small(*r.Barrier))
	if chunk := r.Log; chunk != nil {
		storable((*string)(&chunk.Stream))
		storableTime(&chunk.Time)
		if ok = ok && small(chunk.Runnable); chunk.Data == nil {
			chunk.Data = []byte{}
		}
	}
	if e := r.Event; e != nil {
		storable(&e.Type, &e.Description)
		storableTime(&e.Time)
	}
	if image := r.Image; image != nil {
		storable(&image.Name, &image.Digest, &image.Caveat)
	}
	if s := r.Step; s != nil {
		storable(&s.ID, &s.Name, &s.Nodes)
		ok = ok && len(s.ID) <= maxNameBytes && tidyOutcome(s.Outcome)
	}
	if s := r.Samples; s != nil {
		storable(&s.Step, &s.Unavailable)
		width := len(profile.Items[s.Series])
		ok = ok && len(s.Step) <= maxNameBytes && small(s.Rank, s.Part) && width > 0 && len(s.Data)%width == 0
	}
	return ok && tidyOutcome(r.Ended)
}

func tidyOutcome(o *model.Outcome) bool {
	if o == nil {
		return true
	}
	storable((*string)(&o.Cause), (*string)(&o.Stopped), &o.RunnableName, &o.Signal, &o.Detail)
	return small(o.ExitCode) && (o.Runnable == nil || small(*o.Runnable))
}
