package clusterfile

import (
	"slices"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestTheModelListsEveryFieldOfAllow(t *testing.T) {
	var read []string
	for _, f := range allowFields(&model.Allow{}) {
		read = append(read, f.name)
	}
	if !slices.Equal(read, model.AllowFields()) {
		t.Errorf("the file has %v, but model.AllowFields has %v", read, model.AllowFields())
	}
}
