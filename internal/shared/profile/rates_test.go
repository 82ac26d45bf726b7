package profile_test

import (
	"encoding/csv"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/internal/shared/profile/hdf5"
)

func TestAMergedMeanIsWeightedByTime(t *testing.T) {
	// One core is busy for the first second of four, and for the last of two more.
	rows := [][]float64{{1, 0, 100, 0}, {2, 0, 0, 0}, {4, 0, 0, 0}, {5, 0, 0, 0}, {6, 0, 100, 0}}
	thinned := profile.Thin(profile.GPU, rows, 2)
	if len(thinned) != 2 || thinned[0][2] != 25 || thinned[1][2] != 50 {
		t.Errorf("the rows are %v, want means of 25 and 50", thinned)
	}
}

func TestAFileGivesTheRightRateAtAnyInterval(t *testing.T) {
	const rate, written = 10, 5 // MiB in each second, and the place of WriteMB
	for interval, firstTime := range map[float64]string{0.01: "0.010000", 0.1: "0.100000", 1: "1", 1.5: "1.500000", 30: "30"} {
		var rows [][]float64
		for i := range 40 {
			rows = append(rows, []float64{float64(i+1) * interval, 1000, 0, 0, 0, rate * interval})
		}
		var file profile.File
		file.Add([]model.Series{{Step: "0", Node: "n", Name: profile.Filesystem, Rows: rows}}, 1, false)
		data, err := file.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		root, err := hdf5.Unmarshal(data)
		if err != nil {
			t.Fatal(err)
		}
		var text strings.Builder
		if err := profile.WriteSamples(&text, (&profile.File{Object: *root}).Tables()); err != nil {
			t.Fatal(err)
		}
		lines, _ := csv.NewReader(strings.NewReader(text.String())).ReadAll()
		const names = 3 // the cells before the items
		cell := func(line, item int) float64 {
			value, _ := strconv.ParseFloat(lines[line][names+item], 64)
			return value
		}
		got := cell(3, written) / (cell(3, profile.Elapsed) - cell(2, profile.Elapsed))
		if math.Abs(got-rate) > 0.01 || lines[1][names] != firstTime {
			t.Errorf("at %v s, the rate is %v and the first time %s", interval, got, lines[1][names])
		}
	}
}

func TestAShortProfileAtOneSecondKeepsSlurmsWholeSeconds(t *testing.T) {
	var rows [][]float64
	for _, elapsed := range []float64{0.1, 1.53, 2.53} {
		rows = append(rows, []float64{elapsed, 1000, 0, 0, 0, 0})
	}
	var file profile.File
	file.Add([]model.Series{{Step: "0", Node: "n", Name: profile.Filesystem, Rows: rows}}, 1, false)
	if file.Tables()[0].Columns[profile.Elapsed].Real {
		t.Error("its times have fractions")
	}
}
