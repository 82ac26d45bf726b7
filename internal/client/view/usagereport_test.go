package view

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestUsageIsShownInHours(t *testing.T) {
	gpus := model.ResourceTime{CPUSeconds: 7200, DeviceSeconds: map[string]float64{"nvidia-l4": 5400}}
	report := model.UsageReport{Rows: []model.UsageRow{
		{Key: "ml\x1b", Attempts: 3, ResourceTime: gpus, CPUUsedSeconds: 1800},
		{Key: "", VMSeconds: map[string]float64{"e2-small": 2}},
	}}
	const want = `TEAM     ATTEMPTS  CPU-HOURS  USED  USED%  NVIDIA-L4-HOURS  E2-SMALL-VM-HOURS
ml\x1b   3         2.00       0.50  25%    1.50             0
-        0         0          0     -      0                <0.01
(total)  3         2.00       0.50  25%    1.50             <0.01
`
	if got := UsageReport(model.ByLabel("team"), report); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
