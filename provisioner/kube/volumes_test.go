package kube

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestAPodGetsTheServersBucketOnlyFromAClaim(t *testing.T) {
	b := &builder{}
	b.Pool.Name = "k8s"
	b.Demand = &model.Demand{Features: []model.Feature{model.BucketFeature("candor-lab")}}
	_, subPath := b.claim("buckets", map[string]string{"candor-lab": "lab"}, "candor-lab/work")
	if subPath != "work" || len(b.blockers) > 0 {
		t.Errorf("with a claim, got the subPath %q and the blockers %v", subPath, b.blockers)
	}
	b.claim("buckets", nil, "candor-lab/work")
	if len(b.blockers) != 1 || !strings.Contains(b.blockers[0].Fix, "the folder that the server has") {
		t.Errorf("without a claim, got the blockers %v", b.blockers)
	}
}
