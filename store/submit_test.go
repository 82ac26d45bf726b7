package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/pgtest"
)

func TestEachJobOfABatchIsStoredWithItsOwnValues(t *testing.T) {
	s, err := Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	request := uuid.NullUUID{UUID: uuid.New(), Valid: true}
	named := func(id string) model.JobName { return model.JobName{Project: "p", Location: "l", ID: id} }
	cases := []struct {
		job        Submission
		wantLabels []string // nil if the job must be left out
	}{
		{Submission{Name: named("plain"), Demand: model.Demand{TaskCount: 1}}, []string{}},
		{Submission{
			Name: named("full"), RequestID: request, Owner: `o"brien\`, Grantor: 7, Workdir: "gs://b/w", Extras: []byte(`{"a": "\"{,}\\"}`),
			Demand: model.Demand{TaskCount: 5, Priority: 9, Hold: true, Queue: "gpu"},
			Labels: []Label{{JobLabel, "a", "1"}, {RunnableLabel, "b", "NULL"}}, Notes: []string{"second, by the alphabet", "first"},
		}, []string{"job:a=1", "runnable:b=NULL"}},
		{Submission{Name: named("full"), Labels: []Label{{JobLabel, "lost", ""}}, Notes: []string{"of a taken name"}}, nil},
		{Submission{Name: named("repeat"), RequestID: request}, nil},
		{Submission{Name: named("last"), Labels: []Label{{JobLabel, "c", ""}}, Notes: []string{"own"}}, []string{"job:c="}},
	}
	var batch []*Submission
	for i := range cases {
		job := &cases[i].job
		job.UID = fmt.Sprint("uid", i)
		job.Spec = []byte{0, byte(i)}
		job.CreateTime = time.Unix(int64(1e9+i), 0)
		batch = append(batch, job)
	}
	if err := s.Submit(t.Context(), batch); err != nil {
		t.Fatal(err)
	}

	var last int64
	for _, c := range cases {
		if c.wantLabels == nil {
			if c.job.Number != 0 {
				t.Errorf("%s has got the number %d", c.job.UID, c.job.Number)
			}
			continue
		}
		if c.job.Number <= last {
			t.Fatalf("%s has the number %d, which follows %d", c.job.UID, c.job.Number, last)
		}
		last = c.job.Number
		got, err := s.JobByNumber(t.Context(), c.job.Number, WithSpec)
		if err != nil {
			t.Fatal(err)
		}
		var labels []string
		var workdir string
		err = s.pool.QueryRow(t.Context(), `SELECT labels, coalesce(workdir, ''), grantor FROM jobs WHERE number = $1`, last).Scan(&labels, &workdir, &got.Grantor)
		if err != nil || !slices.Equal(labels, c.wantLabels) || workdir != c.job.Workdir {
			t.Errorf("%s has the labels %q and the workdir %q; error: %v", c.job.UID, labels, workdir, err)
		}
		if diff := cmp.Diff(c.job.Job(), got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s differs (-want +got):\n%s", c.job.UID, diff)
		}
	}
}
