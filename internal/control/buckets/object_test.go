package buckets

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/candor-batch/candor/internal/shared/remove"
	"github.com/candor-batch/candor/store"
)

func sameObject(t *testing.T, got, want Object) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Object{}), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the object differs (-want +got):\n%s", diff)
	}
}

func TestAnObjectIsAPlainFileAndSurvivesARestart(t *testing.T) {
	withBothStagings(t, func(t *testing.T, f *fixture) {
		attrs := Attrs{
			ContentType: "text/csv", ContentEncoding: "gzip", ContentDisposition: "inline", ContentLanguage: "de", CacheControl: "no-cache",
			CustomTime: time.Unix(1e9, 0).UTC(), Metadata: map[string]string{"k": strings.Repeat("\x00", MaxMetadataBytes-1)},
		}
		content := strings.Repeat("0123456789", bufferBytes)
		first := f.put("a/b", "first")
		written, err := f.try(Target{Name: "a/b", Attrs: attrs}, content)
		f.must(err)
		if written.Generation <= first.Generation || written.Generation >= 1<<53 || !cmp.Equal(written.Attrs, attrs) {
			t.Errorf("generation %d was followed by %+v", first.Generation, written)
		}
		f.hasTree("a/", "a/b")
		sameObject(t, f.anotherServer().holds("a/b", content), written)

		attrs.Metadata["x"] = ""
		_, err = f.try(Target{Name: "a/b", Attrs: attrs}, "")
		f.refused("too much metadata", err, Invalid)
		_, err = f.try(Target{Name: "a/b", Attrs: Attrs{ContentType: "a\r\nb: c"}}, "")
		f.refused("a line break in a header", err, Invalid)
	})
}

func TestEveryChangeOfAFileIsANewGeneration(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	keepingTime := func(old Object, name, content string) {
		f.plant(name, content)
		f.must(os.Chtimes(f.at(name), old.Created, old.Created))
	}
	changes := map[string]func(old Object, content string){
		"a write": func(_ Object, content string) { f.plant("d/f", content) },
		"cp -p":   func(old Object, content string) { keepingTime(old, "d/f", content) },
		"a rename": func(old Object, content string) {
			keepingTime(old, "new", content)
			f.must(os.Rename(f.at("new"), f.at("d/f")))
		},
		"a new folder": func(_ Object, content string) {
			f.must(remove.Tree(f.at("d")))
			f.plant("d/f", content)
		},
		"a delete and an upload": func(_ Object, content string) {
			f.remove("d/f")
			f.must(f.tryPut("d/f", content))
		},
	}
	for what, change := range changes {
		last := f.put("d/f", "000")
		for i := range 4 {
			content := fmt.Sprintf("%03d", i+1)
			change(last, content)
			o := f.holds("d/f", content)
			if o.Generation <= last.Generation || o.ContentType != "" {
				t.Errorf("after %s, generation %d was followed by %+v", what, last.Generation, o)
			}
			last = o
		}
	}
}

func TestAStampSettlesWhenNoLaterChangeCanShareItsGeneration(t *testing.T) {
	const second, milli = int64(time.Second), int64(time.Millisecond)
	for _, c := range []struct {
		ctime, now int64
		fresh      bool
	}{
		{second + 5, second + 5, true},
		{second + 5, second + milli - 1, true},
		{second + 5, second + milli, false},
		{second + 3*milli, second + 5, true},
		{second, 2*second - 1, true},
		{second, 2 * second, false},
		{60 * second, second, false},
	} {
		if got := (stamp{ctime: c.ctime}).isFresh(c.now); got != c.fresh {
			t.Errorf("a ctime of %d is fresh at %d: %v, want %v", c.ctime, c.now, got, c.fresh)
		}
	}
}

func TestMetadataOutlastAChmodAndARestoredFolder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	written := f.put("f", "content")
	patched, err := f.Patch(t.Context(), "f", Conditions{}, func(a *Attrs) error {
		a.Metadata["k"] = "v"
		return nil
	})
	f.must(err)
	if patched.Generation != written.Generation || patched.Metageneration != 2 || !patched.Updated.After(written.Updated) {
		t.Errorf("%+v was patched to %+v", written, patched)
	}
	sameObject(t, f.anotherServer().stat("f"), patched)

	isKept := func(what string) {
		o := f.holds("f", "content")
		if o.ContentType != "test/put" || o.Metadata["k"] != "v" || o.Metageneration != 2 {
			t.Errorf("after %s the object is %+v", what, o)
		}
	}
	f.must(os.Chmod(f.at("f"), 0o600))
	isKept("a chmod")
	f.plant("restored", "content")
	f.must(os.Chtimes(f.at("restored"), written.Created, written.Created))
	f.must(os.Rename(f.at("restored"), f.at("f")))
	isKept("a restore")
	if rows := f.rows(); len(rows) != 1 {
		t.Errorf("the file has the rows %+v", rows)
	}
}

func (f *fixture) rows() []store.ObjectFile {
	rows, err := f.service.store.ObjectFilesAfter(f.t.Context(), store.ObjectFile{}, false, sweepPage)
	f.must(err)
	return rows
}

func TestALargeFileIsHashedOnceAndNotForADownload(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	content := strings.Repeat("x", smallFile+1)
	f.plant("large", content)
	if o, _, err := f.download("large"); err != nil || o.CRC32C != nil {
		t.Errorf("a download found %+v, %v", o, err)
	}
	f.stat("large")
	if o, _, err := f.anotherServer().download("large"); err != nil || !hashesFit(o, content) {
		t.Errorf("after a get, a download found %+v, %v", o, err)
	}
}

func TestConditions(t *testing.T) {
	live := Object{Generation: 7, Metageneration: 2}
	n := func(value int64) *int64 { return &value }
	for i, c := range []struct {
		conditions       Conditions
		ifLive, ifAbsent error
	}{
		{Conditions{}, nil, nil},
		{Conditions{GenerationMatch: n(0)}, PreconditionFailed, nil},
		{Conditions{GenerationMatch: n(7)}, nil, PreconditionFailed},
		{Conditions{GenerationNotMatch: n(0)}, nil, PreconditionFailed},
		{Conditions{GenerationNotMatch: n(7)}, NotModified, PreconditionFailed},
		{Conditions{MetagenerationMatch: n(1)}, PreconditionFailed, PreconditionFailed},
		{Conditions{MetagenerationMatch: n(2)}, nil, PreconditionFailed},
		{Conditions{MetagenerationNotMatch: n(2)}, NotModified, PreconditionFailed},
		{Conditions{GenerationMatch: n(8), MetagenerationNotMatch: n(2)}, PreconditionFailed, PreconditionFailed},
	} {
		if err := c.conditions.check(live); !errors.Is(err, c.ifLive) {
			t.Errorf("case %d gives %v for an object, want %v", i, err, c.ifLive)
		}
		if err := c.conditions.check(Object{}); !errors.Is(err, c.ifAbsent) {
			t.Errorf("case %d gives %v without an object, want %v", i, err, c.ifAbsent)
		}
	}
}

func TestOneOfManyRacingCallsMeetsItsCondition(t *testing.T) {
	withBothStagings(t, func(t *testing.T, f *fixture) {
		servers := []*fixture{f, f.anotherServer()}
		race := func(what string, call func(server *fixture, i int) error) {
			var winners atomic.Int32
			var calls sync.WaitGroup
			for i := range 8 {
				calls.Go(func() {
					err := call(servers[i%2], i)
					if err == nil {
						winners.Add(1)
					} else if !errors.Is(err, PreconditionFailed) && !errors.Is(err, NoObject) {
						t.Errorf("%s: %v", what, err)
					}
				})
			}
			calls.Wait()
			if winners.Load() != 1 {
				t.Errorf("%d calls to %s succeeded", winners.Load(), what)
			}
		}
		var o Object
		for _, what := range []string{"create", "replace"} {
			race(what, func(server *fixture, i int) error {
				target := Target{Name: "a/b", Attrs: Attrs{ContentType: fmt.Sprint(i)}, If: Conditions{GenerationMatch: &o.Generation}}
				_, err := server.try(target, fmt.Sprint(i))
				return err
			})
			o = f.holds("a/b", f.stat("a/b").ContentType)
		}
		race("patch", func(server *fixture, _ int) error {
			_, err := server.Patch(t.Context(), "a/b", Conditions{MetagenerationMatch: &o.Metageneration}, func(*Attrs) error { return nil })
			return err
		})
		race("move", func(server *fixture, _ int) error {
			_, err := server.Move(t.Context(), Source{Name: "a/b"}, "c/d", Conditions{})
			return err
		})
		f.holds("c/d", f.stat("c/d").ContentType)
		race("delete", func(server *fixture, _ int) error { return server.Delete(t.Context(), "c/d", Conditions{}) })
		f.hasTree()
		if rows := f.rows(); len(rows) != 0 {
			t.Errorf("the rows %+v are left", rows)
		}
	})
}

func TestReadersSeeWholeObjectsWhileOthersWriteAndDelete(t *testing.T) {
	withBothStagings(t, func(t *testing.T, f *fixture) {
		f.must(f.tryPut("read", ""))
		var writers sync.WaitGroup
		for i, server := range []*fixture{f, f.anotherServer(), f} {
			writers.Go(func() {
				for round := range 10 {
					content := fmt.Sprint(i, round)
					own := fmt.Sprint("a/b/", i)
					_, err := server.try(Target{Name: "read", Attrs: Attrs{ContentType: content}}, content)
					if err := errors.Join(err, server.tryPut(own, "x"), server.Delete(t.Context(), own, Conditions{})); err != nil {
						t.Error(err)
					}
				}
			})
		}
		var isDone atomic.Bool
		go func() {
			writers.Wait()
			isDone.Store(true)
		}()
		for !isDone.Load() {
			o, content, err := f.download("read")
			isWhole := o.ContentType == content && (o.CRC32C == nil || hashesFit(o, content))
			if err == nil && !isWhole || err != nil && !errors.Is(err, Busy) {
				t.Errorf("read %q as %+v, %v", content, o, err)
			}
		}
		f.hasTree("read")
	})
}

func TestAFailedUploadLeavesNothing(t *testing.T) {
	withBothStagings(t, func(t *testing.T, f *fixture) {
		old := f.put("f", "old")
		for _, name := range []string{"f", "new/f"} {
			_, err := f.try(Target{Name: name, Hashes: Hashes{CRC32C: new(uint32(1))}}, "new")
			f.refused("a wrong CRC32C", err, BadHash)
			_, err = f.try(Target{Name: name, Hashes: Hashes{MD5: old.MD5}}, "new")
			f.refused("a wrong MD5", err, BadHash)
			for _, size := range []int64{2, 4} {
				_, err = f.Write(t.Context(), Target{Name: name}, size, strings.NewReader("new"))
				f.refused("a wrong size", err, Invalid)
			}
			cutOff := io.MultiReader(strings.NewReader("new"), iotest.ErrReader(io.ErrUnexpectedEOF))
			if _, err = f.Write(t.Context(), Target{Name: name}, UnknownSize, cutOff); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("a body that was cut off gave %v", err)
			}
		}
		overtaken := pause(func() { f.plant("task", "its own") })
		_, err := f.Write(t.Context(), Target{Name: "task", If: Conditions{GenerationMatch: new(int64(0))}}, UnknownSize, overtaken)
		f.refused("a file that appeared during the upload", err, PreconditionFailed)
		sameObject(t, f.holds("f", "old"), old)
		f.hasTree("f", "task")
	})
}

func TestComposeCopyAndMove(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ctx := t.Context()
	f.put("a", "one ")
	f.plant("b", "two ")
	_, err := f.Compose(ctx, Target{Name: "a"}, []Source{{Name: "a"}, {Name: "b"}})
	f.must(err)
	_, err = f.Compose(ctx, Target{Name: "d/c", Attrs: Attrs{ContentType: "x/y"}}, []Source{{Name: "a"}, {Name: "b"}})
	f.must(err)
	_, err = f.Compose(ctx, Target{Name: "e"}, []Source{{Name: "a", If: Conditions{Generation: 1}}})
	f.refused("an old generation", err, NoObject)
	_, err = f.Compose(ctx, Target{Name: "e"}, make([]Source, MaxComposeSources+1))
	f.refused("too many sources", err, Invalid)

	own := f.viewOf("candor-p", "")
	_, err = own.Copy(ctx, Target{Name: "copy"}, f.Bucket, Source{Name: "d/c"}, func(a *Attrs) { a.Metadata["k"] = "v" })
	f.must(err)
	var done Rewritten
	steps := 0
	for ; done.Object == nil; steps++ {
		step := RewriteStep{Token: done.Token, MaxBytes: 5}
		if steps == 1 {
			_, err = own.Rewrite(ctx, Target{Name: "rewritten"}, f.Bucket, Source{Name: "a"}, nil, step)
			f.refused("the token of another source", err, Invalid)
		}
		done, err = own.Rewrite(ctx, Target{Name: "rewritten"}, f.Bucket, Source{Name: "d/c"}, nil, step)
		f.must(err)
	}
	moved, err := f.Move(ctx, Source{Name: "d/c"}, "e/c", Conditions{})
	f.must(err)
	sameObject(t, f.stat("e/c"), moved)
	const all = "one two two "
	for _, o := range []Object{own.holds("copy", all), own.holds("rewritten", all), f.holds("e/c", all)} {
		if o.ComponentCount != 3 || o.ContentType != "x/y" {
			t.Errorf("the composite object became %+v", o)
		}
	}
	if steps != 3 || own.stat("copy").Metadata["k"] != "v" {
		t.Errorf("the rewrite took %d steps, and the copy is %+v", steps, own.stat("copy"))
	}

	f.must(errors.Join(os.Symlink("b", f.at("link")), os.Link(f.at("a"), f.at("twin"))))
	_, err = f.Move(ctx, Source{Name: "link"}, "e/link", Conditions{})
	f.must(err)
	_, err = f.Move(ctx, Source{Name: "twin"}, "a", Conditions{})
	f.must(err)
	f.holds("e/link", "two ")
	f.hasTree("a", "b", "e/", "e/c", "e/link")
}

func TestRowsOfVanishedFilesAreSweptAfterAGrace(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, name := range []string{"away", "gone", "gone-folder/", "kept", "kept-folder/", "rewritten"} {
		f.put(name, "")
	}
	f.must(errors.Join(os.Remove(f.at("gone")), os.Remove(f.at("gone-folder")), os.Rename(f.at("away"), f.at("elsewhere"))))
	f.plant("rewritten", "by a task")
	f.must(f.service.sweepRows(t.Context(), 0))
	f.must(os.Rename(f.at("elsewhere"), f.at("away")))
	f.must(f.service.sweepRows(t.Context(), 0))
	var paths []string
	for _, row := range f.rows() {
		paths = append(paths, string(row.Path))
	}
	if want := []string{"away", "kept", "kept-folder/"}; !cmp.Equal(paths, want) {
		t.Errorf("there are rows for %q, want %q", paths, want)
	}
}
