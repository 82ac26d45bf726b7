package profile_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/internal/shared/profile/hdf5"
)

func twoNodes(t testing.TB) []byte {
	var file profile.File
	file.Add([]model.Series{
		{Step: "0", Node: "=cmd()", Name: profile.Energy, Rows: [][]float64{{1, 1001, 90, 2000}, {2, 1002, 250, 2000}}},
		{Step: "0", Node: "n2", Name: profile.Energy, Rows: [][]float64{{1, 1001, 110, 2000}}},
		{Step: "0", Node: "n2", Name: profile.GPU, Unavailable: "no GPU"},
	}, 1, false)
	data, err := file.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAnItemIsSummedOverNodes(t *testing.T) {
	root, err := hdf5.Unmarshal(twoNodes(t))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	peak, _ := profile.WriteItem(&out, (&profile.File{Object: *root}).Tables(), "power")
	want := "Step,ElaspedTime,MinNode,MinValue,MaxNode,MaxValue,Sum,Avg,NumNodes\n0,1,'=cmd(),90,n2,110,200,100.000000,2\n0,2,'=cmd(),250,'=cmd(),250,250,250.000000,1\n"
	if difference := cmp.Diff(want, out.String()); difference != "" || peak.Elapsed != 2 {
		t.Error(difference, peak)
	}
}

func TestThinningKeepsSumsAndPeaks(t *testing.T) {
	var rows [][]float64
	for i := range 1000 {
		rows = append(rows, []float64{float64(i), 0, 0, 1, 100, float64(i % 500), 0, 0, 0, 0})
	}
	thinned, seconds, peak := profile.Thin(profile.Tasks, rows, 60), 0.0, 0.0
	for _, row := range thinned {
		seconds, peak = seconds+row[profile.CPUTime], max(peak, row[profile.RSS])
	}
	if len(thinned) > 60 || seconds != 1000 || peak != 499 {
		t.Errorf("%d rows with %v CPU seconds and a peak of %v", len(thinned), seconds, peak)
	}
}

func readsOrRefuses(t *testing.T, data []byte) {
	root, err := hdf5.Unmarshal(data)
	if err == nil {
		tables := (&profile.File{Object: *root}).Tables()
		_, err = profile.WriteItem(&strings.Builder{}, tables, "power")
		err = errors.Join(err, profile.WriteTotals(&strings.Builder{}, tables), profile.WriteSamples(&strings.Builder{}, tables))
	}
	if err != nil && !errors.Is(err, hdf5.ErrDamaged) {
		t.Error(err)
	}
}

func TestDamageToAnyByteIsSurvived(t *testing.T) {
	for at := range twoNodes(t) {
		data := twoNodes(t)
		if _, err := hdf5.Unmarshal(data[:at]); err == nil {
			t.Errorf("the first %d bytes passed for the whole", at)
		}
		data[at] ^= 0xff
		readsOrRefuses(t, data)
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(twoNodes(f))
	f.Fuzz(readsOrRefuses)
}
