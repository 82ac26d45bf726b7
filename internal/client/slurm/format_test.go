package slurm

import (
	"bufio"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

func TestTimesAreReadAsInSlurm(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Minute, "1:30": 2 * time.Minute, "1:30:00": 90 * time.Minute, "2-3": 51 * time.Hour, "2-3:05": 51*time.Hour + 5*time.Minute, "UNLIMITED": 0,
	} {
		if got, err := parseLimit(text); got != want || err != nil {
			t.Errorf("--time %s is %v (%v), not %v", text, got, err, want)
		}
	}
	now := time.Date(2027, 1, 5, 14, 0, 0, 0, time.Local)
	for text, want := range map[string]time.Duration{
		"now+90": 90 * time.Second, "now+2hours": 2 * time.Hour, "16:00": 2 * time.Hour, "noon": 22 * time.Hour, "3:30pm": 90 * time.Minute, "tomorrow": 10 * time.Hour,
	} {
		if got, err := parseMoment(text, now, true); got.Sub(now) != want || err != nil {
			t.Errorf("--begin %s is %v (%v), not in %v", text, got, err, want)
		}
	}
}

// Whatever is typed as a format or a value is read or refused, within bounds.
func FuzzOptions(f *testing.F) {
	for _, seed := range []string{"%.18i %9P %all", "JobID:.6|,name:", "2-3:05", "now+1day", "3_[1-9:2].batch", "a[08-10]x[1-2]", "-p,+t#P", "JobID%-20,Elapsed"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := &session{out: bufio.NewWriter(io.Discard), known: map[string]account{}, clock: time.Time.String}
		jobs := s.split(nil, &model.JobRecord{Number: 3, Waiting: "0-2"}, &jobRequest{JobRequest: &model.JobRequest{TaskCount: 3, Owner: "root"}})
		fields := s.jobFields(true)
		fields.sort(unfold(jobs), text)
		fields.short(text, allJobLetters, func(string) {}).writeAll(s, jobs, true)
		fields.long(text, allJobLetters, func(string) {}).writeAll(s, jobs, true)
		groups := []*nodeGroup{{partition: &partition{}}}
		ofNodes := s.nodeFields()
		ofNodes.sort(groups, text)
		ofNodes.short(text, allNodeLetters, func(string) {}).writeAll(s, groups, true)
		ofNodes.long(text, allNodeLetters, func(string) {}).writeAll(s, groups, true)
		if l := (&accountingView{session: s}); l.readFormat(text) == nil {
			l.write(jobs, nil)
		}
		if allowed, _ := parseLimit(text); allowed < 0 {
			t.Errorf("a limit of %v", allowed)
		}
		_, _ = parseMoment(text, time.Now(), true)
		refs, _ := parseRefs([]string{text})
		named(jobs, refs)
		if names, err := hostlist.Expand(text, 1000); err == nil {
			if again, err := hostlist.Expand(hostlist.Fold(names), 1000); len(again) != len(names) {
				t.Errorf("%q became %q (%v)", names, again, err)
			}
		}
	})
}

// A script's #SBATCH lines are read or refused, and give no negative amount of memory.
func FuzzDirectives(f *testing.F) {
	f.Add("#!/bin/sh\n#SBATCH -N2 -n 4 --mem=4G -t 1:30:00 --job-name 'a b' # note\n#SBATCH --arr=1-9:2%4 --acctg-freq task=5 --profile=all\ntrue\n")
	f.Fuzz(func(t *testing.T, script string) {
		b := &submission{session: &session{Streams: Streams{Err: io.Discard}, out: bufio.NewWriter(io.Discard)}, script: script}
		if b.readDirectives(b.options()) != nil {
			return
		}
		d := &draft{options: object{}}
		if errors.Join(b.readSize(), b.addArray(d), b.addLimits(d), b.addSignal(d), b.addProfile(d)) != nil {
			return
		}
		for _, nodes := range b.size.allowedCounts(1) {
			if s := b.size.shapeOn(nodes, make([]string, len(b.size.devices))); s.memory < 0 || s.cpus < 1 {
				t.Errorf("each of %d nodes gets %d CPUs and %d MiB", nodes, s.cpus, s.memory)
			}
		}
	})
}
