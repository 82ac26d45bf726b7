//go:build real

package storage

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gcs "cloud.google.com/go/storage"

	"github.com/candor-batch/candor/test/rig"
)

// succeeds runs a command that must succeed, and returns its output.
func succeeds(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	result := rig.Run(t, cmd)
	if result.Code != 0 {
		t.Fatalf("%s: exit code %d\n%s%s", cmd, result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

func TestNodeClient(t *testing.T) {
	t.Parallel()
	l := startLab(t)
	local := t.TempDir()
	large := noise(1, mib+7)
	writeFiles(t, local, map[string][]byte{"large": large})
	// The client's own endpoint setting would not do: with it, resumable uploads carry no token.
	succeeds(t, withOwnHome(l.ada.CLI("connect", "--", "node", "testdata/client.mjs", local+"/large"), local))
	holdsFiles(t, l.data+"/kept", map[string][]byte{"large": large})
}

// withOwnHome keeps a command of Google's from the tester's settings and credentials.
func withOwnHome(cmd *exec.Cmd, home string) *exec.Cmd {
	cmd.Env = slices.DeleteFunc(cmd.Env, func(variable string) bool {
		isGcloudSetting := strings.HasPrefix(variable, "CLOUDSDK_") && !strings.HasPrefix(variable, "CLOUDSDK_PYTHON")
		return isGcloudSetting || strings.HasPrefix(variable, "BOTO_") || strings.HasPrefix(variable, "GOOGLE_")
	})
	cmd.Env = append(cmd.Env, "HOME="+home, "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=true", "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=true")
	return cmd
}

// Both programs are given low thresholds, so that small files take every path: from 256 KiB
// an upload is resumable, and from 1 MiB it is composed of parts and a download is sliced.

func TestGcloudStorage(t *testing.T) {
	t.Parallel()
	l := startLab(t)
	home := t.TempDir()
	writeFiles(t, home, map[string][]byte{"token": []byte(l.ada.Token)})
	copiesTrees(t, l, func(args ...string) *exec.Cmd {
		cmd := withOwnHome(rig.Command("gcloud", append([]string{"storage"}, args...)...), home)
		cmd.Env = append(cmd.Env,
			"CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE="+l.ada.URL+"/storage/v1/",
			"CLOUDSDK_AUTH_ACCESS_TOKEN_FILE="+home+"/token",
			"CLOUDSDK_CORE_CHECK_GCE_METADATA=false",
			"CLOUDSDK_STORAGE_PROCESS_COUNT=1",
			"CLOUDSDK_STORAGE_THREAD_COUNT=4",
			"CLOUDSDK_STORAGE_RESUMABLE_THRESHOLD=256Ki",
			"CLOUDSDK_STORAGE_PARALLEL_COMPOSITE_UPLOAD_ENABLED=true",
			"CLOUDSDK_STORAGE_PARALLEL_COMPOSITE_UPLOAD_THRESHOLD=1Mi",
			"CLOUDSDK_STORAGE_PARALLEL_COMPOSITE_UPLOAD_COMPONENT_SIZE=512Ki",
			"CLOUDSDK_STORAGE_SLICED_OBJECT_DOWNLOAD_THRESHOLD=1Mi",
			"CLOUDSDK_STORAGE_SLICED_OBJECT_DOWNLOAD_COMPONENT_SIZE=512Ki",
		)
		return cmd
	}, "--delete-unmatched-destination-objects")
}

func TestGsutil(t *testing.T) {
	t.Parallel()
	l := startLab(t)
	home := t.TempDir()
	gsutil := []string{"connect", "--", "gsutil", "-m"}
	for _, setting := range []string{
		"parallel_process_count=1", "parallel_thread_count=4", "resumable_threshold=262144",
		"parallel_composite_upload_threshold=1M", "parallel_composite_upload_component_size=512K",
		"sliced_object_download_threshold=1M", "sliced_object_download_component_size=512K",
		"check_hashes=always", // Otherwise a gsutil without a compiled crcmod refuses to download composite objects.
	} {
		gsutil = append(gsutil, "-o", "GSUtil:"+setting)
	}
	program := func(args ...string) *exec.Cmd {
		return withOwnHome(l.ada.CLI(slices.Concat(gsutil, args)...), home)
	}
	copiesTrees(t, l, program, "-d")

	// With some statuses gsutil would show a message of its own, about something else.
	writeFiles(t, l.data, map[string][]byte{"file": {}})
	contains(t, rig.Run(t, program("cp", l.data+"/file", "gs://data/file/below")).Stderr, "cannot exist beside")
}

// copiesTrees uses the commands that gcloud storage and gsutil share. Each takes seconds to start, so each does much.
func copiesTrees(t *testing.T, l lab, program func(args ...string) *exec.Cmd, deleteFlag string) {
	run := func(args ...string) string {
		t.Helper()
		return succeeds(t, program(args...))
	}
	files := map[string][]byte{"empty": {}, "digits": []byte("0123456789"), "big/resumed": noise(1, 700*kib), "big/composed": noise(2, 2*mib+1)}
	for _, name := range oddNames {
		files[name] = []byte(name)
	}
	tree := filepath.Join(t.TempDir(), "tree")
	writeFiles(t, tree, files)
	run("cp", "-r", tree, "gs://data/")
	holdsFiles(t, l.data+"/tree", files)
	bucket := goClient(t, l.ada).Bucket("data")
	equal(t, "the large file is a composite", rig.Must(bucket.Object("tree/big/composed").Attrs(t.Context())).ComponentCount > 1, true)

	changes := map[string][]byte{"digits": []byte("changed in the folder"), "big/plain": noise(3, 2*mib)}
	writeFiles(t, l.data+"/tree", changes)
	maps.Copy(files, changes)
	check(t, os.Remove(l.data+"/tree/empty"))
	delete(files, "empty")
	check(t, os.Remove(tree+"/big/composed"))
	run("rsync", "-r", deleteFlag, "gs://data/tree", tree)
	holdsFiles(t, tree, files)

	run("mv", "gs://data/tree/big/*", "gs://candor-lab/moved/")
	holds(t, goClient(t, l.ada).Bucket("candor-lab").Object("moved/composed"), files["big/composed"])
	equal(t, "what the move has left", list(t, bucket, &gcs.Query{Prefix: "tree/big"}), nil)
	run("rm", "-r", "gs://data/tree")
	equal(t, "what is left", list(t, bucket, nil), nil)
}
