package e2e

import (
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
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

// writeFormat keeps a database, the buckets, a client's login, and a data folder
// in which each of two supervisors holds a result that no server has seen.
func writeFormat(t *testing.T, to string) {
	s, f := rig.Start(t), rig.NewFolder(t)
	storeFormat1(s)
	storeFormat2(s, f)

	unseen := rig.Job(f.Gate("end") + "; echo unseen")
	s.Submit("spooled", unseen)
	s.Await("spooled", model.JobRunning)
	s.Do("update", "spooled", "--max-run-duration", "1h")
	s.Signal(syscall.SIGUSR2)
	s.Wait()
	s.RestartAs(rig.CopyOfProgram(t))
	s.Submit("second-slot", unseen)
	s.Await("second-slot", model.JobRunning)
	s.Do("backup", f.File("backup.zip"), "--data-dir", string(s.Folder))
	s.Kill()
	f.Open("end")
	for _, spool := range []string{"node/spool", "node/supervisors/1/spool"} {
		rig.Eventually(t, "the result is in "+spool, func() bool {
			return rig.Run(t, rig.Command("grep", "-rqa", `"ended"`, s.Folder.Path(spool))).Code == 0
		})
	}

	// The buckets are packed, because an object's metadata depend on its file's time, which git does not keep.
	const keep = `rm -rf "$1"; mkdir -p "$1/folder"
		cp "$2/backup.zip" "$2/candor/config.yaml" "$1"
		cd "$3"
		cp -r --parents admin-token node/*.json node/spool node/supervisors/*/lock node/supervisors/1/spool "$1/folder"
		tar -czf "$1/buckets.tar.gz" --format=posix --owner=0 --group=0 buckets`
	exits(t, rig.Run(t, rig.Command("sh", "-ec", keep, "sh", rig.Must(filepath.Abs(to)), f.Path, string(s.Folder))), 0)
	file := rig.Must(os.Create(to + "/openapi.yaml.gz"))
	packer := gzip.NewWriter(file)
	rig.Must(packer.Write(rig.Must(os.ReadFile("../../openapi/openapi.yaml"))))
	equal(t, "writing", errors.Join(packer.Close(), file.Close(), os.WriteFile(to+"/migrations.sha256", []byte(strings.Join(migrationSums(), "\n")+"\n"), 0o644)), nil)
}

func storeFormat1(s *rig.Server) {
	s.Apply("{queues: [{name: night, weight: 2}], quotas: [{metric: CPUS, limit: 8}]}")
	s.Try("hunter2", "secret", "set", "key")
	s.Submit("failed", rig.Job("echo before; sleep 0.5; exit 3", "candor: {profile: task, profileInterval: 0.1s}"))
	s.Submit("held", rig.Job(`echo "$KEY"`, "candor: {hold: true, queue: night}", "environment: {secretVariables: {KEY: projects/default/secrets/key/versions/1}}"))
	s.Await("failed", model.JobFailed)
}

func checkFormat1(t *testing.T, s *rig.Server, from string) {
	equal(t, "the admin's token", s.Token, rig.Must(datadir.Dir(from+"/folder").Read(datadir.AdminToken)))
	s.Await("spooled", model.JobSucceeded)
	s.Do("release", "held")
	s.Await("held", model.JobSucceeded)
	contains(t, s.Logs("spooled")+s.Logs("held")+s.Do("why", "failed")+s.Do("queues"), "unseen\n", "hunter2\n", "exited with code 3", "before", "night")
	equal(t, "a stored profile", peakOf(s.Client, "failed", "RSS") > 0, true)
}

const formatObject = "/storage/v1/b/candor-default/o/reads%2Fa.txt"

// storeFormat2 stores what the second format has added. The client's configuration goes into the folder.
func storeFormat2(s *rig.Server, f rig.Folder) {
	s.Post("/upload/storage/v1/b/candor-default/o?uploadType=media&name=reads/a.txt", "ACGT")
	rig.Ask[any](s.Client, http.MethodPatch, formatObject, `{"contentType": "text/x-reads", "metadata": {"sample": "s17"}}`)

	code := rig.NewFolder(s.T)
	code.Write("input", "uploaded\n")
	s.Do("submit", "--wait", "--name", "files", "--upload", code.Path, "--output", "result", "--", "sh", "-c", "cp input result; chmod +x result; yes compressible | head -n 5000")
	s.Do("submit", "--name", "waiting", "--upload", code.Path, code.Write("job.json", rig.Job("cat input", "candor: {hold: true}")))

	s.Submit("deleted", rig.Job("true", "taskCount: 3", "labels: {grant: gone}"))
	s.Await("deleted", model.JobSucceeded)
	s.Do("delete", "deleted")

	ada := person(s.Client, "ada@lab", "ada")
	ada.Submit("hers", rig.Job("true", "candor: {hold: true}"))
	loggedIn(s.Client, f).run("echo " + ada.Token + " | " + rig.Program + " login " + s.URL)
}

// loggedIn is a shell that knows of no server but by the configuration in a folder.
func loggedIn(c rig.Client, f rig.Folder) shell {
	sh := slurmShell(c)
	sh.env = append(sh.env, "CANDOR_URL=", "CANDOR_TOKEN=", "CANDOR_PROJECT=", "XDG_CONFIG_HOME="+f.Path)
	return sh
}

func checkFormat2(t *testing.T, s *rig.Server, from string) {
	s.Await("second-slot", model.JobSucceeded)
	equal(t, "the second supervisor's log", s.Logs("second-slot"), "unseen\n")
	equal(t, "a compressed log", s.Logs("files"), strings.Repeat("compressible\n", 5000))
	contains(t, s.Events("spooled"), "Job is updated")

	_, description := s.Call(http.MethodGet, formatObject, "")
	_, content := s.Call(http.MethodGet, formatObject+"?alt=media", "")
	contains(t, description+content, "text/x-reads", "s17", "ACGT")
	f := rig.NewFolder(t)
	s.Do("fetch", "files", f.Path)
	equal(t, "an output", f.Lines("result"), []string{"uploaded"})
	equal(t, "whether it is executable", rig.Must(os.Stat(f.File("result"))).Mode()&0o100 != 0, true)
	s.Do("release", "waiting")
	s.Await("waiting", model.JobSucceeded)
	equal(t, "what a task finds of its upload", s.Logs("waiting"), "uploaded\n")

	contains(t, s.Do("usage", "--by", "label:grant", "--csv"), "\ngone,3,")

	// The server has another address now.
	config := regexp.MustCompile(`http://[0-9.:]+`).ReplaceAllString(string(rig.Must(os.ReadFile(from+"/config.yaml"))), s.URL)
	equal(t, "making a folder", os.Mkdir(f.File("candor"), 0o700), nil)
	equal(t, "writing the login", os.WriteFile(f.File("candor/config.yaml"), []byte(config), 0o600), nil)
	equal(t, "the jobs of a login with a Unix user", loggedIn(s.Client, f).run("squeue -h --me -o '%j %u %a'"), "hers ada lab\n")
	equal(t, "her token's Unix user", regexp.MustCompile(`ada@lab .* ada\b`).MatchString(s.Do("token", "list")), true)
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
			isFirst := entry.Name() == "1"
			if !isFirst {
				exits(t, rig.Run(t, rig.Command("tar", "-xzf", from+"/buckets.tar.gz", "-C", folder)), 0)
			}
			s := rig.StartIn(t, folder, "--retention", "0")
			checkFormat1(t, s, from)
			if !isFirst {
				checkFormat2(t, s, from)
			}
		})
	}
}
