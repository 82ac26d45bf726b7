//go:build real

package sharedfs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
)

// compare runs a benchmark in a plain folder and in its mount, on the disk and on storage that gets no passthrough.
func compare(b *testing.B, run func(b *testing.B, dir string)) {
	for _, kind := range []string{"disk", "ramfs"} {
		dir := b.TempDir()
		if kind != "disk" {
			dir = storage(b, kind)
		}
		b.Run(kind+"/plain", func(b *testing.B) { run(b, dir) })
		b.Run(kind+"/shared", func(b *testing.B) { run(b, shown(b, newMounter(b), dir, ".", alpha).dir) })
	}
}

const bigFileBytes = 64 << 20

func writeBigFile(b *testing.B, path string, block []byte) {
	file, err := os.Create(path)
	must(b, err)
	for range bigFileBytes / len(block) {
		_, err := file.Write(block)
		must(b, err)
	}
	must(b, file.Close())
}

func BenchmarkWrite(b *testing.B) {
	compare(b, func(b *testing.B, dir string) {
		block := make([]byte, maxRequestBytes)
		b.SetBytes(bigFileBytes)
		for b.Loop() {
			writeBigFile(b, dir+"/big", block)
			must(b, os.Remove(dir+"/big"))
		}
	})
}

func BenchmarkRead(b *testing.B) {
	compare(b, func(b *testing.B, dir string) {
		block := make([]byte, maxRequestBytes)
		writeBigFile(b, dir+"/big", block)
		b.SetBytes(bigFileBytes)
		for b.Loop() {
			file, err := os.Open(dir + "/big")
			must(b, err)
			for err == nil {
				_, err = file.Read(block)
			}
			if !errors.Is(err, io.EOF) {
				b.Fatal(err)
			}
			must(b, file.Close())
		}
	})
}

// BenchmarkSmallFile writes, reads and removes a file of 4 KiB.
func BenchmarkSmallFile(b *testing.B) {
	compare(b, func(b *testing.B, dir string) {
		content := make([]byte, 4<<10)
		for i := 0; b.Loop(); i++ {
			path := fmt.Sprint(dir, "/", i)
			must(b, os.WriteFile(path, content, 0o644))
			_, err := os.ReadFile(path)
			must(b, err)
			must(b, os.Remove(path))
		}
	})
}
