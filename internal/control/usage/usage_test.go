package usage

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

func TestPartsAreMergedAndWrittenAsCSV(t *testing.T) {
	gpus := model.ResourceTime{CPUSeconds: 0.1, DeviceSeconds: map[string]float64{"nvidia-l4": 8}}
	report := merge([]model.UsageRow{
		{Key: "=bob", VMSeconds: map[string]float64{"e2-small": 60}},
		{Key: "ada", Attempts: 1, ResourceTime: gpus},
		{Key: "ada", Attempts: 2, ResourceTime: model.ResourceTime{CPUSeconds: 0.2}, CPUUsedSeconds: 9.1},
	})
	var got strings.Builder
	const want = `user,attempts,cpuSeconds,cpuUsedSeconds,memoryMibSeconds,deviceSeconds:nvidia-l4,vmSeconds:e2-small
ada,3,0.3,9.1,0,8,0
'=bob,0,0,0,0,0,60
`
	if err := WriteCSV(&got, Request{By: []model.Grouping{model.ByUser}}, report); err != nil || got.String() != want {
		t.Errorf("got %v and:\n%s\nwant:\n%s", err, got.String(), want)
	}
}

func TestANameCannotBecomeAFormula(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1", "  =1": "'  =1", "\t=1": "'\t=1", "\r=1": "'\r=1",
		"a;=1": "a;'=1", `a;"=1`: `a;'"=1`, "=1;=2": "'=1;'=2", "ada@lab.example": "ada@lab.example", "a-b": "a-b", "": "",
	} {
		if got := asText(name); got != want {
			t.Errorf("%q becomes %q, want %q", name, got, want)
		}
	}
}

func TestRequestsThatMakeNoSenseAreRefused(t *testing.T) {
	now := time.Now()
	for name, r := range map[string]Request{
		"an unknown grouping":   {By: []model.Grouping{"owner; DROP"}},
		"a label without a key": {By: []model.Grouping{"label:"}},
		"an empty range":        {Since: now, Until: now},
		"a cut outside":         {Since: now, Cuts: []time.Time{now.Add(-time.Hour)}},
	} {
		if _, err := r.query(now); !errors.Is(err, model.InvalidArgument) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
