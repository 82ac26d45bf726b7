package e2e

import (
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/migrations"
	"github.com/candor-batch/candor/test/rig"
)

var newFormat = flag.String("write-format", "", "the `number` under which to keep what this build stores, as a released format")

func migrationSums() (sums []string) {
	for _, name := range rig.Must(fs.Glob(migrations.Files, "*.sql")) {
		sums = append(sums, fmt.Sprintf("%x  %s", sha256.Sum256(rig.Must(migrations.Files.ReadFile(name))), name))
	}
	return sums
}

// writeFormat keeps a database, and a data folder whose node holds a result that no server has seen.
func writeFormat(t *testing.T, to string) {
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Apply("{queues: [{name: night, weight: 2}], quotas: [{metric: CPUS, limit: 8}]}")
	s.Try("hunter2", "secret", "set", "key")
	s.Submit("failed", rig.Job("echo before; sleep 0.5; exit 3", "candor: {profile: task, profileInterval: 0.1s}"))
	s.Submit("held", rig.Job(`echo "$KEY"`, "candor: {hold: true, queue: night}", "environment: {secretVariables: {KEY: projects/default/secrets/key/versions/1}}"))
	s.Submit("spooled", rig.Job("until [ -e done ]; do sleep 0.05; done; echo unseen"))
	s.Await("failed", model.JobFailed)
	s.Await("spooled", model.JobRunning)
	s.Do("backup", f.File("backup.zip"), "--data-dir", string(s.Folder))
	s.Kill()
	for _, dir := range rig.Must(filepath.Glob(s.Folder.Path("node/*/*/work"))) {
		_ = os.WriteFile(dir+"/done", nil, 0o600)
	}
	rig.Eventually(t, "the result is in the spool", func() bool {
		return strings.Contains(rig.Run(t, rig.Command("grep", "-rla", `"ended"`, s.Folder.Path("node/spool"))).Stdout, "spool")
	})
	exits(t, rig.Run(t, rig.Command("sh", "-c", `mkdir -p "$1/folder/node" && cp "$2" "$1" && cd "$3" && cp admin-token "$1/folder" && cp -r node/spool node/*.json "$1/folder/node"`,
		"sh", rig.Must(filepath.Abs(to)), f.File("backup.zip"), string(s.Folder))), 0)
	file := rig.Must(os.Create(to + "/openapi.yaml.gz"))
	packer := gzip.NewWriter(file)
	rig.Must(packer.Write(rig.Must(os.ReadFile("../../openapi/openapi.yaml"))))
	equal(t, "writing", errors.Join(packer.Close(), file.Close(), os.WriteFile(to+"/migrations.sha256", []byte(strings.Join(migrationSums(), "\n")+"\n"), 0o644)), nil)
}

func TestEveryReleasedFormatOpens(t *testing.T) {
	t.Parallel()
	if *newFormat != "" {
		writeFormat(t, "testdata/formats/"+*newFormat)
	}
	for _, entry := range rig.Must(os.ReadDir("testdata/formats")) {
		t.Run(entry.Name(), func(t *testing.T) {
			from, folder := "testdata/formats/"+entry.Name(), t.TempDir()
			contains(t, strings.Join(migrationSums(), "\n")+"\n", string(rig.Must(os.ReadFile(from+"/migrations.sha256"))))
			exits(t, rig.Run(t, rig.Command(rig.Program, "restore", from+"/backup.zip", "--data-dir", folder)), 0)
			equal(t, "copying the folder", os.CopyFS(folder, os.DirFS(from+"/folder")), nil)
			s := rig.StartIn(t, folder, "--retention", "0")
			equal(t, "the admin's token", s.Token, rig.Must(datadir.Dir(from+"/folder").Read(datadir.AdminToken)))
			s.Await("spooled", model.JobSucceeded)
			s.Do("release", "held")
			s.Await("held", model.JobSucceeded)
			contains(t, s.Logs("spooled")+s.Logs("held")+s.Do("why", "failed")+s.Do("queues"), "unseen\n", "hunter2\n", "exited with code 3", "before", "night")
			equal(t, "a stored profile", peakOf(s.Client, "failed", "RSS") > 0, true)
		})
	}
}
