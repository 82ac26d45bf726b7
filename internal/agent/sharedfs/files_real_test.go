//go:build real

package sharedfs

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestATaskCanUseFilesOfAnyOwnerAndLeavesTheirOwnerAndMode(t *testing.T) {
	onEachStorage(t, func(_ *testing.T, node, a, b place) {
		node.prints(`mkdir -m 700 own; mkdir -m 1755 sticky; for f in root own/third sticky/none; do echo old >$f; done
			chmod 600 root own/third; chmod 0 sticky/none; chown -R 1234:1235 own`, "")
		const modes = "stat -c '%u:%g %a' . root own own/third sticky sticky/none"
		const before = "0:0 755 0:0 600 1234:1235 700 1234:1235 600 0:0 1755 0:0 0"
		node.prints(modes, before)

		a.prints("for f in root own/third sticky/none; do test -w $f; echo a >>$f; touch $f; done; chmod -R 777 .; chown -R 70001 .", "")
		a.prints("stat -c '%u:%g %a' root", "70001:70001 777")
		b.prints("cat root own/third sticky/none; stat -c '%u:%g %a' root", "old a old a old a 70002:70002 600")
		node.prints(modes, before)

		b.prints("mv root own/moved; mv own renamed; : >renamed/third; cat renamed/*; rm -r renamed sticky; ls", "old a")
	})
}

func TestWhatATaskMakesBelongsToTheFoldersOwner(t *testing.T) {
	onEachStorage(t, func(_ *testing.T, node, a, b place) {
		node.prints("mkdir -m 550 lab; chown 1234:1235 lab", "")
		a.prints("umask 077; echo 1 >f; cd lab; mkdir d; echo 'echo ran' >d/run; chmod +x d/run; ln -s d/run link; ln d/run hard; mkfifo pipe; ./link", "ran")
		node.prints("stat -c '%u:%g %a' f lab/d lab/d/run lab/link lab/pipe", "0:0 644 1234:1235 750 1234:1235 750 1234:1235 777 1234:1235 640")
		b.prints("lab/hard; touch -d @86400 f; touch -h -d @7 lab/link; stat -c %Y f lab/link; test -x f || echo plain", "ran 86400 7 plain")
	})
}

func TestATaskCanCloseWhatItMakesButOpensItNoFurtherThanItsFolder(t *testing.T) {
	onEachStorage(t, func(_ *testing.T, node, a, _ place) {
		const modes = "stat -c %a closed tmp.* private later opened later/f"
		a.prints(`umask 077; echo >closed; chmod 400 closed; mktemp -p . >/dev/null; mkdir -m 700 private
			mkdir later; chmod 750 later; install -m 666 /dev/null opened; install -m 777 /dev/null later/f; `+modes, "400 600 700 750 666 777")
		node.prints(modes, "600 600 700 750 644 750")
	})
}

func TestAReplacedFileKeepsItsOwnerAndMode(t *testing.T) {
	onEachStorage(t, func(_ *testing.T, node, a, _ place) {
		node.prints("for f in conf tool open moved gone; do echo 1 >$f; done; chown 1234:1235 *; chmod 600 conf moved; chmod 6750 tool; chmod 664 open", "")
		a.prints(`sed -i s/1/2/ conf tool; chmod 777 conf; mv $(mktemp -p .) open; mv moved gone
			echo >made; echo 'echo ran' >new; chmod 700 new; mv new made; ./made`, "ran")
		node.prints("cat conf; stat -c '%u:%g %a' conf tool open gone made", "2 1234:1235 600 1234:1235 750 1234:1235 664 1234:1235 600 0:0 700")
	})
}

func TestAReplacedFileKeepsItsACL(t *testing.T) {
	// The owner and the user 7 may read and write, and the group nothing.
	const acl = "\x02\x00\x00\x00" + "\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x06\x00\x07\x00\x00\x00" +
		"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x06\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/f", []byte("1\n"), 0o600))
	must(t, unix.Setxattr(dir+"/f", aclAttribute, []byte(acl), 0))
	shown(t, newMounter(t), dir, ".", alpha).prints("sed -i s/1/2/ f", "")
	got := make([]byte, len(acl))
	if _, err := unix.Getxattr(dir+"/f", aclAttribute, got); err != nil || string(got) != acl {
		t.Errorf("the file has the ACL %q (%v)", got, err)
	}
}

func TestATaskGoesOnInAFolderThatIsMoved(t *testing.T) {
	dir := storage(t, "tmpfs")
	node := place{tb: t, dir: dir}
	node.prints("mkdir -p run/work/sub; echo 1 >run/work/sub/f", "")
	a := shown(t, newMounter(t), dir, "run", alpha)
	working := a.open("work", os.O_RDONLY|unix.O_PATH)
	a.prints("cat work/sub/f", "1")
	node.prints("mv run old; mv old/work old/moved; mkdir old/work", "")

	for _, name := range []string{"sub/f", "new"} {
		fd, err := unix.Openat(int(working.Fd()), name, unix.O_CREAT|unix.O_WRONLY|unix.O_CLOEXEC, 0o666)
		must(t, err)
		must(t, unix.Close(fd))
	}
	a.prints("ls work; ls moved", "new sub")
}

func TestALaterJobCanMakeAnEarlierOnesFileAProgram(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	shown(t, newMounter(t), dir, ".", alpha).prints("echo 'echo ran' >run", "")
	shown(t, newMounter(t), dir, ".", beta).prints("chmod +x run", "")
	place{tb: t, dir: dir}.prints("./run", "ran")
}

func TestNoSetuidProgramOrDeviceComesIntoBeing(t *testing.T) {
	onEachStorage(t, func(t *testing.T, node, a, _ place) {
		node.prints("for f in written cut linked; do cp /bin/true $f; chmod 6755 $f; done", "")
		a.user = User{}
		a.prints(`exec 2>/dev/null; cp /bin/true new; chmod 6755 new; mkdir d; chmod 2755 d; echo >>written; truncate -s 9 cut
			mknod null c 1 3 || echo no-device; ln linked again || echo no-link`, "no-device no-link")
		must(t, unix.Mknod(a.dir+"/made", unix.S_IFREG|0o6755, 0))
		if unix.Renameat2(unix.AT_FDCWD, a.dir+"/new", unix.AT_FDCWD, a.dir+"/other", unix.RENAME_WHITEOUT) == nil {
			t.Error("a rename left a whiteout")
		}
		if unix.Setxattr(a.dir+"/new", "trusted.any", []byte("1"), 0) == nil {
			t.Error("an extended attribute was set")
		}
		node.prints("find . -perm /6000 -o -type c", "./linked")
	})
}

func TestNothingLeadsOutOfATasksPart(t *testing.T) {
	dir := storage(t, "tmpfs")
	node := place{tb: t, dir: dir}
	node.prints("mkdir -p a/d b; echo secret >b/f", "")
	m := newMounter(t)
	a := shown(t, m, dir, "a", alpha)
	other := shown(t, m, dir, "b", alpha)
	if err := os.Link(other.dir+"/f", a.dir+"/f"); !errors.Is(err, unix.EXDEV) {
		t.Errorf("a link between two parts gave %v", err)
	}

	// The task keeps a folder open while a link takes its place.
	folder := a.open("d", os.O_RDONLY|unix.O_PATH)
	node.prints("mv a/d a/moved; ln -s ../b a/d", "")
	if _, err := unix.Openat(int(folder.Fd()), "f", unix.O_RDONLY, 0); !errors.Is(err, unix.ENOENT) {
		t.Errorf("reading through the replaced folder gave %v", err)
	}
	fd, err := unix.Openat(int(folder.Fd()), "f", unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC|unix.O_CLOEXEC, 0o600)
	must(t, err)
	must(t, unix.Close(fd))
	node.prints("cat b/f; ls a/moved", "secret f")
}

func TestOthersChangesAreSeenAtOnce(t *testing.T) {
	onEachStorage(t, func(_ *testing.T, node, a, b place) {
		const look = "cat d/f 2>/dev/null || echo none; stat -c %s d/f 2>/dev/null || echo none"
		a.prints(look, "none none")
		for _, step := range [][2]string{
			{"mkdir d; echo 1 >d/f", "1 2"},
			{"echo 2 >d/f", "2 2"},
			{"echo longer >>d/f", "2 longer 9"},
			{"echo new >g; mv g d/f", "new 4"},
			{"mv d e; mkdir d; echo again >d/f", "again 6"},
			{"rm -r d e", "none none"},
		} {
			node.prints(step[0], "")
			a.prints(look, step[1])
		}
		a.prints("echo a >f", "")
		b.prints("echo b >>f", "")
		a.prints("cat f", "a b")
	})
}

// together runs scripts at the same time, each of which must succeed.
func together(t *testing.T, commands ...*exec.Cmd) {
	t.Helper()
	for _, cmd := range commands {
		cmd.Stderr = os.Stderr
		must(t, cmd.Start())
	}
	for _, cmd := range commands {
		if err := cmd.Wait(); err != nil {
			t.Errorf("%v: %v", cmd.Args, err)
		}
	}
}

func TestProjectsAppendToOneFileWithoutLosingLines(t *testing.T) {
	onEachStorage(t, func(t *testing.T, node, a, b place) {
		const script = "for i in $(seq 500); do echo $i >>log; done"
		together(t, a.command(script), a.command(script), b.command(script))
		node.prints("wc -l <log", "1500")
	})
}

func TestAFileThatIsAlwaysBeingReplacedCanAlwaysBeRead(t *testing.T) {
	onEachStorage(t, func(t *testing.T, node, a, _ place) {
		node.prints("echo whole >f", "")
		reader := a.command("for i in $(seq 1000); do read line <f; test $line = whole; done")
		reader.Stderr = os.Stderr
		must(t, reader.Start())
		ended := make(chan error)
		go func() { ended <- reader.Wait() }()
		for {
			select {
			case err := <-ended:
				must(t, err)
				return
			default:
				must(t, os.WriteFile(node.dir+"/next", []byte("whole\n"), 0o644))
				must(t, os.Rename(node.dir+"/next", node.dir+"/f"))
			}
		}
	})
}

func TestProgramsMappingsBigFilesAndRemovedFilesWork(t *testing.T) {
	onEachStorage(t, func(t *testing.T, node, a, _ place) {
		a.prints("cp /bin/echo .; ./echo ran; exec 3<>gone; rm gone; echo kept >&3; chmod 600 /dev/fd/3; cat /dev/fd/3", "ran kept")
		a.prints("mkdir many; cd many; seq 3000 | xargs touch; ls | wc -l; cd ..; rm -r many", "3000")

		const farOffset = 5 << 30
		file := a.open("big", os.O_CREATE|os.O_RDWR|os.O_APPEND)
		must(t, file.Truncate(farOffset+4096))
		page, err := unix.Mmap(int(file.Fd()), farOffset, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		must(t, err)
		copy(page[4090:], "mapped")
		must(t, unix.Munmap(page))
		must(t, file.Close())
		node.prints("stat -c %s big; tail -c 6 big", "5368713216 mapped")
	})
}

func TestFlockHoldsBetweenProjectsAndTheNode(t *testing.T) {
	onEachStorage(t, func(t *testing.T, node, a, b place) {
		holder := a.open("lock", os.O_CREATE|os.O_RDWR)
		a.open("lock", os.O_RDONLY) // With passthrough, this keeps the holder's real file open.
		must(t, unix.Flock(int(holder.Fd()), unix.LOCK_EX))
		for _, p := range []place{node, a, b} {
			p.prints("flock -n lock true || echo held", "held")
		}
		b.prints("timeout -s KILL 0.2 flock lock true 2>/dev/null & wait $! 2>/dev/null || echo killed", "killed")
		must(t, holder.Close())
		b.prints("flock lock echo got", "got")

		const count = "for i in $(seq 20); do flock lock sh -c 'n=$(cat n); echo $((n+1)) >n'; done"
		node.prints("echo 0 >n", "")
		together(t, node.command(count), a.command(count), b.command(count))
		node.prints("cat n", "60")
	})
}

func TestRecordLocksBelongToTheirProcess(t *testing.T) {
	onEachStorage(t, func(t *testing.T, node, a, b place) {
		lock := func(file *os.File, command int, start int64) error {
			return unix.FcntlFlock(file.Fd(), command, &unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: 10})
		}
		first := a.open("db", os.O_CREATE|os.O_RDWR)
		second := a.open("db", os.O_RDWR)
		must(t, lock(first, unix.F_SETLK, 0))
		must(t, lock(second, unix.F_SETLK, 5)) // A process does not conflict with itself.
		others := []*os.File{node.open("db", os.O_RDWR), a.open("db", os.O_RDWR), b.open("db", os.O_RDWR)}
		for i, other := range others {
			if err := lock(other, unix.F_OFD_SETLK, 0); !errors.Is(err, unix.EAGAIN) {
				t.Errorf("locking a held range through %s gave %v", other.Name(), err)
			}
			must(t, lock(other, unix.F_OFD_SETLK, int64(100*(i+1))))
		}
		must(t, second.Close()) // Closing any descriptor gives up all of the process's locks.
		must(t, lock(others[2], unix.F_OFD_SETLK, 0))
		must(t, others[2].Close())
		must(t, lock(others[0], unix.F_OFD_SETLKW, 0))
	})
}

// Root is squashed here by taking its rights to files from the helper. As on NFS, it can still act as any user.
func TestStorageThatDeniesRoot(t *testing.T) {
	const variable = "TEST_SQUASHED_FOLDER"
	dir := os.Getenv(variable)
	if dir != "" {
		shown(t, newMounter(t), dir, "own/deep", alpha).prints("sed -i s/x/y/ f; sed -i s/x/y/ others; cat f", "old")
		shown(t, newMounter(t), dir, ".", alpha).prints(`echo a >>own/deep/f; cat own/deep/f; mkdir own/d; echo 'echo ran' >own/d/run; chmod +x own/d/run
			touch own/d/run; own/d/run; : >own/deep/f; mv own/deep/f own/g; mv own/g other; ls other; rm -r own/deep; echo >lab/f`, "old a ran g")
		return
	}
	dir = storage(t, "ramfs")
	node := place{tb: t, dir: dir}
	node.prints("umask 077; mkdir -p own/deep other; mkdir -m 770 lab; echo old >own/deep/f; chown -R 1234:1234 own; chown 1235 other; chown 1236:99 lab", "")
	node.prints("install -m 640 -o 1237 /dev/null own/deep/others", "")
	program, err := filepath.Abs(os.Args[0])
	must(t, err)
	squashed := exec.Command("setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner,-chown", program, "-test.run=^"+t.Name()+"$")
	squashed.Env = append(os.Environ(), variable+"="+dir)
	if output, err := squashed.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	node.prints("stat -c '%u %a' own/d/run other/g lab/f", "1234 700 1235 600 1236 660")
}
