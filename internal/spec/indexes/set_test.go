package indexes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// randomList returns a list whose items may touch, overlap and interleave, with the indexes that it stands for.
func randomList(random *rand.Rand) (list string, sorted []int) {
	var items []string
	for range 1 + random.IntN(4) {
		first := random.IntN(60)
		last := first + random.IntN(20)
		step := 1 + random.IntN(3)
		items = append(items, fmt.Sprintf("%d-%d:%d", first, last, step))
		for index := first; index <= last; index += step {
			sorted = append(sorted, index)
		}
	}
	slices.Sort(sorted)
	return strings.Join(items, ","), slices.Compact(sorted)
}

func mustParse(t *testing.T, list string) Set {
	t.Helper()
	set, err := ParseSet(list)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func checkSet(t *testing.T, name string, set Set, want []int) {
	t.Helper()
	if got := slices.Collect(set.All()); !slices.Equal(got, want) || set.Len() != len(want) {
		t.Fatalf("%s is %v with the length %d, not %v", name, got, set.Len(), want)
	}
	for position, index := range want {
		if set.At(position) != index {
			t.Fatalf("%s has %d at %d, not %d", name, set.At(position), position, index)
		}
	}
	for index := range 90 {
		if set.Contains(index) != slices.Contains(want, index) {
			t.Fatalf("%s contains %d: %v", name, index, set.Contains(index))
		}
	}
	if set.String() != Fold(want) {
		t.Fatalf("%s is written as %s, but the same indexes one by one as %s", name, set, Fold(want))
	}
}

func TestASetBehavesAsItsIndexesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		listA, a := randomList(random)
		listB, b := randomList(random)
		setA, setB := mustParse(t, listA), mustParse(t, listB)
		checkSet(t, listA, setA, a)
		checkSet(t, listA+" written and read", mustParse(t, setA.String()), a)

		both := slices.Sorted(slices.Values(slices.Concat(a, b)))
		checkSet(t, listA+" with "+listB, Union(setA, setB), slices.Compact(both))

		var selected []int
		for _, position := range b {
			if position < len(a) {
				selected = append(selected, a[position])
			}
		}
		checkSet(t, listA+" at "+listB, setA.Select(setB), selected)
	}
}

// Expanding any of these sets would take terabytes.
func TestRangesAreNeverExpanded(t *testing.T) {
	const end = 1 << 40
	set := Union(Range(10, end), Of(2, 3)).Select(Range(1, end))
	if want := fmt.Sprint("3,10-", end-1); set.String() != want {
		t.Errorf("got %s, want %s", set, want)
	}
}
