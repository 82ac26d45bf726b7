package indexes_test

import (
	"slices"
	"testing"

	"github.com/candor-batch/candor/internal/spec/indexes"
)

func TestListsAreFoldedAsInSlurm(t *testing.T) {
	for list, want := range map[string]string{"7": "7", "8,1,2,4,2": "1-2,4,8", "1-15:2": "1-15:2", "1-9:2": "1,3,5,7,9", "0-99999": "0-99999"} {
		if all, err := indexes.Parse(list); indexes.Fold(all) != want {
			t.Errorf("%s became %s (%v), not %s", list, indexes.Fold(all), err, want)
		}
	}
	for _, list := range []string{"", "5-1", "1-9:0", "3:2", "-1", "1,,2", "0-100000", "4000001"} {
		if _, err := indexes.Parse(list); err == nil {
			t.Errorf("%q was accepted", list)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("1-99:7,3, 200")
	f.Fuzz(func(t *testing.T, list string) {
		all, err := indexes.Parse(list)
		if again, _ := indexes.Parse(indexes.Fold(all)); err == nil && (!slices.Equal(again, all) || len(all) > indexes.MaxCount) {
			t.Errorf("%v became %v", all, again)
		}
	})
}
