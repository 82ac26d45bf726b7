package mountopts

import (
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"github.com/google/go-cmp/cmp"
)

func ofBucket(entries ...string) Options {
	return Of(&batchpb.Volume{Source: &batchpb.Volume_Gcs{Gcs: &batchpb.GCS{}}, MountOptions: entries})
}

func TestEverySpellingIsRead(t *testing.T) {
	type list = []string
	implicitDirs := []Flag{{"implicit-dirs", ""}}
	for _, c := range []struct {
		name    string
		entries list
		want    Options
	}{
		{"nothing", list{"", " "}, Options{}},
		{"a list for mount", list{"ro,hard,vers=4"}, Options{Mount: list{"ro", "hard", "vers=4"}}},
		{"spare commas", list{",ro,,hard,"}, Options{Mount: list{"ro", "hard"}}},
		{"-o in each spelling", list{"-o ro", "-o=noexec,nodev", "-o", "hard"}, Options{Mount: list{"ro", "noexec", "nodev", "hard"}}},
		{"-o with nothing after it", list{"-o"}, Options{}},
		{"flags without values", list{"--implicit-dirs --foreground"}, Options{GCSFuse: []Flag{{"implicit-dirs", ""}, {"foreground", ""}}}},
		{"values in each spelling", list{"--uid=1 --gid 2", "--file-mode", "644"}, Options{GCSFuse: []Flag{{"uid", "1"}, {"gid", "2"}, {"file-mode", "644"}}}},
		{"-1 as a value", list{"--cache-size -1"}, Options{GCSFuse: []Flag{{"cache-size", "-1"}}}},
		{"a mount option after a flag", list{"--implicit-dirs ro,hard"}, Options{Mount: list{"ro", "hard"}, GCSFuse: implicitDirs}},
		{"-o after a flag", list{"--implicit-dirs -o hard"}, Options{Mount: list{"hard"}, GCSFuse: implicitDirs}},
		{"a word after a flag that has its value", list{"--uid=1 hard"}, Options{Mount: list{"hard"}, GCSFuse: []Flag{{"uid", "1"}}}},
		{"--only-dir", list{"--only-dir a/b", "ro"}, Options{Mount: list{"ro"}, OnlyDir: "a/b"}},
		{"one dash", list{"-o rw", "-implicit-dirs", "-only-dir x"}, Options{Mount: list{"rw"}, GCSFuse: implicitDirs, OnlyDir: "x"}},
		{"--o", list{"--o ro --o=noexec"}, Options{Mount: list{"ro", "noexec"}}},
		{"as in fstab", list{"rw,implicit_dirs,only_dir=x"}, Options{Mount: list{"rw"}, GCSFuse: implicitDirs, OnlyDir: "x"}},
		{"a flag in a list", list{"rw,--implicit-dirs"}, Options{Mount: list{"rw"}, GCSFuse: implicitDirs}},
		{"a word after a switch", list{"-implicit-dirs noatime"}, Options{Mount: list{"noatime"}, GCSFuse: implicitDirs}},
		{"a switch's value", list{"-implicit-dirs false"}, Options{GCSFuse: []Flag{{"implicit-dirs", "false"}}}},
		{"the last --only-dir", list{"--only-dir=a", "-only-dir=b"}, Options{OnlyDir: "b"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, ofBucket(c.entries...)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTheLastOfROAndRWCounts(t *testing.T) {
	for entry, want := range map[string]bool{
		"":                   false,
		"ro":                 true,
		"ro,hard":            true,
		"ro,rw":              false,
		"rw -o ro":           true,
		"--implicit-dirs ro": true,
		"--only-dir=ro":      false,
		"errors=remount-ro":  false,
	} {
		if got := ofBucket(entry).ReadOnly(); got != want {
			t.Errorf("%q: read-only is %v, want %v", entry, got, want)
		}
	}
}

func TestOnlyABucketHasFlagsAmongItsMountOptions(t *testing.T) {
	got := Of(&batchpb.Volume{Source: &batchpb.Volume_DeviceName{DeviceName: "d"}, MountOptions: []string{"uid=7"}})
	if diff := cmp.Diff(Options{Mount: []string{"uid=7"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFlagIsAsHarmlessInEverySpelling(t *testing.T) {
	for name, want := range map[string]bool{
		"billing-project": true, "metadata-cache-ttl-secs": true, "stat-cache-ttl": true, "uid": true, "client-protocol": true,
		"key-file": false, "token-url": false, "custom-endpoint": false, "config-file": false, "log-file": false, "cache-dir": false, "temp-dir": false,
	} {
		underscored := strings.ReplaceAll(name, "-", "_")
		for _, entry := range []string{"--" + name + "=x", "-" + name + " x", "---" + name + "=x", name + "=x", "-o rw," + underscored + "=x", "--o=--" + name + "=x"} {
			flags := ofBucket(entry).GCSFuse
			if len(flags) != 1 || flags[0].String() != "--"+name+"=x" || flags[0].IsHarmless() != want {
				t.Errorf("%q gives %v, want one flag whose harmlessness is %v", entry, flags, want)
			}
		}
	}
}

func TestAnUnknownFlagOrOneWithoutItsValueIsNotHarmless(t *testing.T) {
	for _, entry := range []string{"--new-flag", "--", "-", "-oro", "--billing-project", "--app-name ro", "--app-name -implicit-dirs", "--app-name="} {
		if ofBucket(entry).GCSFuse[0].IsHarmless() {
			t.Errorf("%q counts as harmless", entry)
		}
	}
}

func TestWhatAFolderGivesAnywayIsNotBeyondIt(t *testing.T) {
	got := ofBucket("-o rw,allow_other,noexec -implicit-dirs -only-dir x --stat-cache-ttl 0 -file-mode 600").BeyondFolder()
	if diff := cmp.Diff([]string{"noexec", "--file-mode=600"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAnExactRepeatIsLeftOut(t *testing.T) {
	volumes := []*batchpb.Volume{{MountPath: "/a"}, {MountPath: "/b"}, {MountPath: "/a"}, {MountPath: "/b", MountOptions: []string{"ro"}}}
	if got := Distinct(volumes); !slices.Equal(got, []*batchpb.Volume{volumes[0], volumes[1], volumes[3]}) {
		t.Errorf("got %v", got)
	}
}
