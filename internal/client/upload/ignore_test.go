package upload

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree is files by their paths. A path that ends in a slash is a folder, and a text that begins with "->" is a link.
type tree map[string]string

func (files tree) write(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	files.writeIn(t, dir)
	return dir
}

func (files tree) writeIn(t *testing.T, dir string) {
	t.Helper()
	for name, text := range files {
		path := dir + "/" + name
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			must(t, os.Symlink(target, path))
		} else if !strings.HasSuffix(name, "/") {
			must(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
}

// scanned lists the files and links that would be packed, apart from the ignore files.
func scanned(t *testing.T, dir string) (names []string) {
	t.Helper()
	folder, err := Scan(t.Context(), dir)
	must(t, err)
	for _, e := range folder.entries {
		if !e.mode.IsDir() && !strings.HasSuffix(e.name, "ignore") {
			names = append(names, e.name)
		}
	}
	slices.Sort(names)
	return names
}

func TestWhatIgnoreFilesLetThrough(t *testing.T) {
	for name, c := range map[string]struct {
		files     tree
		dir, want string
	}{
		"git's own files":      {files: tree{".git/HEAD": "", "sub/.git": "gitdir: x", "sub/a": "", ".github/b": ""}, want: ".github/b sub/a"},
		"CRLF and a BOM":       {files: tree{".gitignore": "\ufeffa\r\nb/\r\n", "a": "", "b/x": "", "c": ""}, want: "c"},
		"CR alone":             {files: tree{".gitignore": "a\rb\r", "a": "", "b": "", "c": ""}, want: "c"},
		"UTF-16":               {files: tree{".gitignore": "\xff\xfea\x00\r\x00\n\x00", "a": "", "c": ""}, want: "c"},
		"a linked ignore file": {files: tree{".gitignore": "->list", "list": "a\nlist", "a": "", "c": ""}, want: "c"},
		"candorignore adds and takes back": {
			files: tree{".gitignore": "*.bin\nbuild/", ".candorignore": "!model.bin\n!build/\ndocs", "model.bin": "", "x.bin": "", "build/a": "", "docs/a": ""},
			want:  "build/a model.bin",
		},
		"candorignore outranks a deeper gitignore": {files: tree{".candorignore": "key", "sub/.gitignore": "!key", "sub/key": "", "sub/a": ""}, want: "sub/a"},
		"the repository around the folder": {
			files: tree{".git/info/exclude": "own", ".gitignore": ".env\n/a/b/x\n/y", "a/.candorignore": "z", "a/b/.env": "", "a/b/x": "", "a/b/y": "", "a/b/z": "", "a/b/own": ""},
			dir:   "a/b", want: "y",
		},
		"a link to a folder in a repository": {files: tree{"r/.git/": "", "r/.gitignore": "x", "r/a/x": "", "r/a/y": "", "link": "->r/a"}, dir: "link", want: "y"},
		"files above a repository":           {files: tree{".gitignore": "a", "r/.git/": "", "r/a": ""}, dir: "r", want: "a"},
		"a folder that its repository ignores": {
			files: tree{".git/": "", ".gitignore": "*", "work/.gitignore": "b", "work/a": "", "work/b": ""}, dir: "work", want: "a",
		},
		"a submodule": {
			files: tree{".git/": "", ".gitignore": "lib/", ".candorignore": "big", "lib/a": "", "sub/.git": "gitdir: ../.git/modules/sub", "sub/lib/a": "", "sub/big": ""},
			want:  "sub/lib/a",
		},
		"a worktree": {
			files: tree{"r/.git/info/exclude": "a", "r/.git/worktrees/w/commondir": "../..\n", "w/.git": "gitdir: ../r/.git/worktrees/w\n", "w/a": "", "w/b": ""},
			dir:   "w", want: "b",
		},
		"letter case counts": {files: tree{".gitignore": "*.JPG", "a.jpg": "", "b.JPG": ""}, want: "a.jpg"},
		"core.ignoreCase": {
			files: tree{".git/config": "[core]\n\tignorecase = true\n", ".gitignore": "*.JPG\n[X]", "a.jpg": "", "b.Jpg": "", "x": "", "c": ""}, want: "c",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := scanned(t, filepath.Join(c.files.write(t), c.dir))
			if diff := cmp.Diff(strings.Fields(c.want), got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestAnIgnoreFileThatCannotBeReadStopsTheUpload(t *testing.T) {
	for text, want := range map[string]string{"a\x00\n\x00": "is not text", strings.Repeat("a", maxIgnoreFileBytes+1): "limit of 1MiB"} {
		_, err := Scan(t.Context(), tree{".gitignore": text}.write(t))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

var (
	someNames = []string{"a", "b", "ab", "a.o", "B", "7", "a b", "a ", "é", "\xe9", "{a,b}", "[a]", "]", "-", "!a", "#a", "*", `\`, "^"}
	// Each is a whole part of a pattern. Only there does "**" mean the same to all versions of git.
	someGlobs = []string{
		"a", "b", "ab", "a.o", "a", "b", "*", "*", "**", "**", "***", "?", "??", "a*", "*.o", "*b", "*a**", "é", "\xe9", "{a,b}", "a b", "a ", `a\ `,
		"[ab]", "[!a]", "[^a]*", "[a-c]*", "[b-a]", "[]]", "[!]]", "[a-]", "[--7]", `[\]]`, "[é]?", "[a", "[", "[]", "a[!x]b", "[a/]",
		"[[:digit:]]", "[![:lower:]]", "[[:upper:][:punct:]]", "[[:nothing:]]", "[[:a]", `\[a]`, `\*`, `\!a`, `\#a`, "#a", `\\`, `\`, "^", "-", ".",
	}
)

func pick(random *rand.Rand, from ...string) string { return from[random.IntN(len(from))] }

func randomIgnoreFile(random *rand.Rand) (text string) {
	text = pick(random, "", "", "\ufeff")
	for range 1 + random.IntN(4) {
		text += pick(random, "", "", "", "!") + pick(random, "", "", "", "/") + pick(random, someGlobs...)
		for random.IntN(3) == 0 {
			text += "/" + pick(random, someGlobs...)
		}
		text += pick(random, "", "", "", "/", "  ") + pick(random, "\n", "\n", "\r\n")
	}
	return text
}

// addRandomFolder favours a few short names, so that patterns of several parts match too.
func (files tree) addRandomFolder(random *rand.Rand, dir string, depth int) {
	if depth == 0 || random.IntN(4) == 0 {
		files[dir+gitIgnoreName] = randomIgnoreFile(random)
	}
	for i, name := range someNames {
		isCommon := i < 2
		switch {
		case isCommon && depth < 3 && random.IntN(2) == 0:
			files.addRandomFolder(random, dir+name+"/", depth+1)
		case isCommon || depth == 0 || random.IntN(6) == 0:
			files[dir+name] = ""
		}
	}
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	const cases = 250
	files := tree{}
	for seed := range uint64(cases) {
		files.addRandomFolder(rand.New(rand.NewPCG(seed, 0)), fmt.Sprintf("case%d/", seed), 0)
	}
	dir := files.write(t)
	git := func(args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir = dir
		cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1"} // Without HOME, it reads none of the tester's settings.
		out, err := cmd.Output()
		must(t, err)
		return string(out)
	}
	git("init", "--quiet")
	keptByGit := map[string]bool{}
	for name := range strings.SplitSeq(git("ls-files", "-z", "--others", "--exclude-standard"), "\x00") {
		keptByGit[name] = true
	}
	kept := scanned(t, dir)
	if excluded := len(files) - len(kept); excluded < len(files)/10 || len(kept) < len(files)/10 {
		t.Errorf("%d of %d files are kept, which tests too little", len(kept), len(files))
	}
	for name := range files {
		_, isKept := slices.BinarySearch(kept, name)
		if isKept == keptByGit[name] || strings.HasSuffix(name, gitIgnoreName) {
			continue
		}
		t.Errorf("%q is kept: %v, but by git: %v", name, isKept, keptByGit[name])
		for folder := filepath.Dir(name); folder != "."; folder = filepath.Dir(folder) {
			t.Logf("%s has the rules %q", folder, files[folder+"/"+gitIgnoreName])
		}
		return
	}
}
