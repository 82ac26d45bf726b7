package cli

import (
	"os"
	"strings"
	"testing"
)

func TestRunAndSubmitTellAFileFromACommand(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("CANDOR_DATA_DIR", t.TempDir())
	for _, name := range []string{"CANDOR_URL", "CANDOR_TOKEN", "CANDOR_PROJECT"} {
		t.Setenv(name, "")
	}
	const job = "taskGroups: [{taskSpec: {runnables: [{script: {text: from the file}}]}}]\n"
	for name, text := range map[string]string{
		"job.yaml": job, "-job": job, "job.sh": job,
		"script.sh": "echo hello\n", "batch": "\n#SBATCH -n 2\r\nsrun a\r\n", "tool": "\ufeff#!/bin/sh\n", "train.py": "print(1)\n", "program": "\x7fELF",
	} {
		if err := os.WriteFile(name, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	const flawed = `{"taskGroups": [}`
	for name, text := range map[string]string{"flawed.job": flawed, "hostname.py": "print(1)\n", "make": "notes\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		line string
		code int
		want string
	}{
		{"-- python train.py --lr 0.01 -- --cpus 8", 0, "exec python train.py --lr 0.01 -- --cpus 8\n"},
		{"-- ./tool", 0, "exec ./tool\n"},
		{"-- cat job.yaml", 0, "exec cat job.yaml\n"},
		{"--image debian", 0, "imageUri: debian\n"},
		{"-- 'ls -l'", 0, "sh -c 'ls -l'"},
		{"-- A=1 ls", 0, "use --env"},
		{"job.yaml", 0, job},
		{"job.sh", 0, job},
		{"-- job.yaml", 0, job},
		{"-- -job", 0, job},
		{"-- flawed.job", 0, flawed},
		{"-- make", 0, "exec make\n"},
		{"job.yaml --cpus 3", 0, "cpuMilli: 3000"},
		{"job.yaml --upload . --project lab", 0, "workdir: gs://candor-lab/uploads/"},

		{"", 2, "FILE is missing, or else -- COMMAND"},
		{"--", 2, "FILE is missing, or else -- COMMAND"},
		{"-- ''", 2, "COMMAND is empty"},
		{"-- --gpus 1 ls", 2, "flags go before --"},
		{"-- missing.yaml", 2, "no such file"},
		{"hostname", 2, "[flags] -- hostname\n"},
		{"program", 2, "[flags] -- program\n"},
		{"--image debian ls", 2, "[flags] -- ls\n"},
		{"python 'my train.py'", 2, "[flags] -- python 'my train.py'\n"},
		{"python train.py --lr 0.01", 2, "[flags] -- python train.py ...\n"},
		{"job.yaml --lr 0.01", 2, "unknown flag: --lr\nSee"},
		{"job.yaml other.yaml", 2, `unexpected argument "other.yaml"`},
		{"job.yaml -- ls", 2, "give a job file, or else"},
		{"--output a b -- ls", 2, "a pattern needs quotes"},
		{"--upload missing -- ls", 2, "no folder"},
		{"script.sh", 2, "candor sbatch script.sh\n"},
		{"batch", 2, "candor sbatch batch\n"},
		{"tool", 2, "candor sbatch tool\n"},
		{"-- hostname.py", 2, "--upload . -- python hostname.py\n"},
		{"train.py", 2, "--upload . -- python train.py\n"},
	} {
		for _, command := range []string{"run", "submit"} {
			var said strings.Builder
			code := (&app{screen: newScreen(&said, &said)}).main(shellWords(t, "candor "+command+" --dry-run "+c.line))
			if code != c.code || !strings.Contains(said.String(), c.want) {
				t.Errorf("%s %s: exit %d with %q, want %d with %q", command, c.line, code, said.String(), c.code, c.want)
			}
		}
	}
}
