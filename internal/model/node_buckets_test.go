package model

import (
	"slices"
	"testing"
)

func TestWhichNodesMayMountWhichBuckets(t *testing.T) {
	demand := Demand{Features: []Feature{BucketFeature("candor-lab"), BucketFeature("googles"), BucketFeature("served")}}
	demand.MarkServedBuckets([]string{"served", "unused"})
	current := map[Feature]string{FeatureServerMounts: "it lacks a recent gcsfuse"}
	for name, c := range map[string]struct {
		node NodeInfo
		want []string
	}{
		"nothing":                       {NodeInfo{Lacks: current}, nil},
		"gcsfuse":                       {NodeInfo{Features: []Feature{FeatureGCSFuse, FeatureServerMounts}}, []string{"candor-lab", "googles", "served"}},
		"the storage folder":            {NodeInfo{Features: []Feature{FeatureStorageDir}, Lacks: current}, []string{"candor-lab"}},
		"a folder and an early gcsfuse": {NodeInfo{Features: []Feature{FeatureGCSFuse, "bucket:served"}, Lacks: current}, []string{"googles", "served"}},
		"an earlier agent with gcsfuse": {NodeInfo{Features: []Feature{FeatureGCSFuse}}, []string{"googles"}},
		"an earlier agent with folders": {NodeInfo{Features: []Feature{"bucket:served", "bucket:candor-lab"}}, []string{"candor-lab", "served"}},
		"an earlier agent with both":    {NodeInfo{Features: []Feature{FeatureGCSFuse, "bucket:served"}}, []string{"googles"}},
	} {
		had := slices.DeleteFunc(slices.Clone(demand.Features), func(f Feature) bool { return !c.node.Has(f) })
		if got := BucketsOf(had); !slices.Equal(got, c.want) {
			t.Errorf("a node with %s mounts %v, want %v", name, got, c.want)
		}
	}
}
