package spool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/compress"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func open(t *testing.T, dir, bootID string) *Spool {
	s := must(Open(dir, bootID))(t)
	t.Cleanup(s.Close)
	return s
}

func start(t *testing.T, s *Spool, id model.AttemptID) *Queue {
	q := s.Begin(id)
	must(0, q.Start())(t)
	return q
}

func output(data []byte) agentproto.Report {
	return agentproto.Report{Log: &model.LogChunk{Stream: model.Stdout, Data: data}}
}

// noise is output that packing cannot shrink.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// textOf is what a report's chunk of log holds, whether it is packed or not.
func textOf(t *testing.T, r agentproto.Report) []byte {
	if r.Packed {
		return must(compress.Unpack(r.Log.Data))(t)
	}
	return r.Log.Data
}

var success = agentproto.Report{Ended: &model.Outcome{}}

func take(t *testing.T, s *Spool) (reports []agentproto.Report, receipt Receipt) {
	batch := must(s.Take(agentproto.MaxBatchBytes))(t)
	for _, text := range batch.Reports {
		reports = append(reports, agentproto.Report{})
		if err := json.Unmarshal(text, &reports[len(reports)-1]); err != nil {
			t.Fatal(err)
		}
	}
	return reports, batch.Receipt
}

// onlyFile is the path of the one file in a folder.
func onlyFile(t *testing.T, dir string) string {
	paths := must(filepath.Glob(dir + "/*"))(t)
	if len(paths) != 1 {
		t.Fatalf("the spool has the files %v", paths)
	}
	return paths[0]
}

func TestEveryReportArrivesInOrderWhateverIsLostOnTheWay(t *testing.T) {
	for seed := range uint64(8) {
		random, s := rand.New(rand.NewPCG(seed, 0)), open(t, t.TempDir(), "boot")
		var queues []*Queue
		var written, heard [3][]byte
		var seqs [3]int
		var inFlight []Receipt
		for task := range written {
			queues = append(queues, start(t, s, model.AttemptID{Task: task}))
		}
		send := func() {
			reports, receipt := take(t, s)
			inFlight = append(inFlight, receipt)
			for _, r := range reports {
				if task := r.Attempt.Task; r.Seq == seqs[task]+1 {
					seqs[task] = r.Seq
					if r.Log != nil {
						heard[task] = append(heard[task], textOf(t, r)...)
					}
				}
			}
		}
		ack := func() {
			for _, receipt := range inFlight {
				s.Ack(receipt)
			}
			inFlight = nil
		}
		for step := range 150 {
			switch task := random.IntN(3); random.IntN(10) {
			case 0:
				inFlight = nil
				s.Rewind()
			case 1, 2:
				ack()
			case 3, 4, 5:
				send()
			default:
				data := bytes.Repeat([]byte{byte(step)}, 1+random.IntN(agentproto.MaxChunkBytes>>random.IntN(4)))
				if step%2 == 0 {
					copy(data[1:], noise(len(data)))
				}
				written[task] = append(written[task], data...)
				queues[task].Append(output(data))
			}
		}
		for _, q := range queues {
			q.Append(success)
		}
		for len(s.Held()) > 0 {
			send()
			ack()
		}
		if !slices.EqualFunc(written[:], heard[:], bytes.Equal) {
			t.Errorf("seed %d: the server heard other bytes than were written", seed)
		}
	}
}

func TestAResultDoesNotWaitBehindAnotherTasksOutput(t *testing.T) {
	s := open(t, t.TempDir(), "boot")
	chatty := start(t, s, model.AttemptID{Task: 0})
	for range 20 {
		chatty.Append(output(noise(agentproto.MaxChunkBytes)))
	}
	s.Begin(model.AttemptID{Task: 1}).Append(success)
	if reports, _ := take(t, s); reports[0].Ended == nil {
		t.Errorf("the first report is of task %d", reports[0].Attempt.Task)
	}
}

func TestAFileCutAnywhereStillEndsItsAttempt(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, "boot")
	q := start(t, s, model.AttemptID{Job: 7})
	q.Append(output([]byte("text")))
	q.Append(success)
	s.Close()
	path := onlyFile(t, dir)
	whole := must(os.ReadFile(path))(t)

	for size := int(headerSize); size <= len(whole); size++ {
		must(0, os.WriteFile(path, whole[:size], 0o600))(t)
		s := open(t, dir, "boot")
		reports, _ := take(t, s)
		s.Close()
		last := reports[len(reports)-1]
		if last.Attempt.Job != 7 || last.Seq != len(reports) || (last.Ended.Cause == model.CauseNodeLost) == (size == len(whole)) {
			t.Fatalf("%d of %d bytes end in %+v with %+v", size, len(whole), last, last.Ended)
		}
	}
}

func TestAFileThatIsUsedAgainShowsNothingOfItsEarlierAttempt(t *testing.T) {
	for _, size := range []int{10, 10_000} {
		dir := t.TempDir()
		s := open(t, dir, "boot")
		id := model.AttemptID{Job: 1}
		q := start(t, s, id)
		q.Append(output(noise(size)))
		q.Append(success)
		_, receipt := take(t, s)
		s.Ack(receipt)
		if rest := bytes.Trim(must(os.ReadFile(onlyFile(t, dir)))(t), "\x00"); len(rest) > 0 {
			t.Errorf("the file still holds %q", rest)
		}

		start(t, s, id) // A server that was restored may give the same id again.
		s.Close()
		reports, _ := take(t, open(t, dir, "boot"))
		if len(reports) != 2 || !reports[0].Started || reports[1].Ended.Cause != model.CauseNodeLost {
			t.Errorf("the next agent reports %+v", reports)
		}
	}
}

func TestANewBootIDEndsAnAttemptAsRebooted(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, "first")
	start(t, s, model.AttemptID{})
	s.Close()
	reports, _ := take(t, open(t, dir, "second"))
	// The server may have heard of reports that the disk never got.
	if last := reports[len(reports)-1]; last.Ended.ExitCode != model.ExitRebooted || last.Seq < rebootSeq {
		t.Errorf("the last report is %+v with %+v", last, last.Ended)
	}
}

func TestAnotherVersionsSpoolIsRefusedAndKept(t *testing.T) {
	dir, h := t.TempDir(), newHeader(model.AttemptID{}, "boot")
	h.Version++
	must(0, os.WriteFile(dir+"/newer", h.encode(), 0o600))(t)
	if _, err := Open(dir, "boot"); !errors.As(err, new(*FormatError)) {
		t.Errorf("got %v", err)
	}
	onlyFile(t, dir)
}

func TestOnlyAnAttemptThatHasStartedOutlivesItsAgent(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, "boot")
	started := model.AttemptID{Task: 1}
	s.Begin(model.AttemptID{Task: 0}).Append(output([]byte("paused")))
	start(t, s, started)
	s.Close()
	if held := open(t, dir, "boot").Held(); !slices.Equal(held, []model.AttemptID{started}) {
		t.Errorf("the next agent holds %v", held)
	}
}

func TestOutputThatIsDroppedIsCountedInANotice(t *testing.T) {
	s := open(t, t.TempDir(), "boot")
	q := s.Begin(model.AttemptID{}) // Before its start it has no file, as on a full disk.
	s.Abandon()
	const written = 2 * maxOverflow
	for range written / agentproto.MaxChunkBytes {
		q.Append(output(noise(agentproto.MaxChunkBytes)))
	}
	q.Append(success)
	heard := map[model.Stream][]byte{}
	for len(s.Held()) > 0 {
		reports, receipt := take(t, s)
		s.Ack(receipt)
		for _, r := range reports {
			if r.Log != nil {
				heard[r.Log.Stream] = append(heard[r.Log.Stream], textOf(t, r)...)
			}
		}
	}
	want := fmt.Sprint("candor: ", written-len(heard[model.Stdout]), " bytes of output are missing")
	if !bytes.HasPrefix(heard[model.Notice], []byte(want)) {
		t.Errorf("the notice is %q, want %q", heard[model.Notice], want)
	}
}

func TestAResultPassesBulkOutputThatHasNoRoom(t *testing.T) {
	s := open(t, t.TempDir(), "boot")
	flood := start(t, s, model.AttemptID{Task: 0})
	for range 3 {
		flood.Append(output(noise(agentproto.MaxChunkBytes)))
	}
	start(t, s, model.AttemptID{Task: 1}).Append(success)
	if batch := must(s.Take(0))(t); len(batch.Reports) != 2 || batch.BulkBytes != 0 {
		t.Errorf("without room, a batch has %d reports and %d bytes of bulk", len(batch.Reports), batch.BulkBytes)
	}
	must(s.Take(1))(t) // This is the flood's start.
	if batch := must(s.Take(1))(t); len(batch.Reports) != 1 || batch.BulkBytes < agentproto.MaxChunkBytes {
		t.Errorf("with little room, a batch has %d reports and %d bytes of bulk", len(batch.Reports), batch.BulkBytes)
	}
}

func TestPackedOutputOutlivesItsAgent(t *testing.T) {
	dir := t.TempDir()
	text := bytes.Repeat([]byte("a line\n"), 10_000)
	s := open(t, dir, "boot")
	start(t, s, model.AttemptID{}).Append(output(text))
	s.Close()
	reports, _ := take(t, open(t, dir, "boot"))
	if !reports[1].Packed || !bytes.Equal(textOf(t, reports[1]), text) {
		t.Errorf("the chunk has come back as %d other bytes", len(reports[1].Log.Data))
	}
}
