//go:build real

package volumes

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
)

func share(server, mountPath string, options ...string) *batchpb.Volume {
	return &batchpb.Volume{Source: &batchpb.Volume_Nfs{Nfs: &batchpb.NFS{Server: server, RemotePath: "/export/"}}, MountPath: mountPath, MountOptions: options}
}

// standIn puts a script first on PATH, in which $point is its last argument.
func standIn(t *testing.T, program, script string) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\nfor point; do :; done\n"+script), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

// storage stands in for a program that mounts network storage. It mounts the returned
// folder instead, and writes the program's arguments to the file "args" in it.
func storage(t *testing.T, program string) (dir string) {
	t.Helper()
	mount, err := exec.LookPath("mount")
	must(t, err)
	dir = folderWith(t, "data")
	standIn(t, program, fmt.Sprintf(`echo "$@" >%s/args; exec %s --bind %[1]s "$point"`, dir, mount))
	return dir
}

func TestNetworkStorageIsMountedWithItsOptions(t *testing.T) {
	for _, c := range []struct {
		program string
		volume  *batchpb.Volume
		args    string
	}{
		{"mount", share("::1", "/mnt/v", "vers=4.1", "hard,ro"), "-t nfs -o vers=4.1,hard,ro -- [::1]:/export /"},
		{"gcsfuse", bucket("b/in", "/mnt/v", "-o ro", "--implicit-dirs"), "-o allow_other,ro --uid=65534 --gid=65534 --only-dir=in --implicit-dirs b /"},
	} {
		t.Run(c.program, func(t *testing.T) {
			dir := storage(t, c.program)
			node := newNode(t, nil)
			view := mountAs(t, node, Request{Volumes: []*batchpb.Volume{c.volume}, UID: nobody, GID: nobody})
			wantOutput(t, view, 0, "cat /mnt/v/args", c.args)
			wantOutput(t, view, 0, "touch /mnt/v/new", "Read-only")
			wantOutput(t, &View{}, 0, "cat "+view.Folders()[0].Source+"/data", "data") // as a container engine sees it
			must(t, view.Close())
			wantEmpty(t, node.dir)
			wantOutput(t, &View{}, 0, "echo [$(ls "+dir+")]", "[args data]")
		})
	}
}

func TestCleanAfterACrashUnmountsAndDeletesNoData(t *testing.T) {
	dir := storage(t, "gcsfuse")
	node := newNode(t, nil)
	crashed, err := node.Mount(t.Context(), Request{Volumes: []*batchpb.Volume{bucket("b", "/mnt/v"), disk("d", "/mnt/d")}})
	must(t, err)
	crashed.thread.Stop()
	must(t, node.Clean())
	wantEmpty(t, node.dir)
	wantOutput(t, &View{}, 0, "echo [$(ls "+dir+")]", "[args data]")
}

func TestAMountProgramThatFails(t *testing.T) {
	node := newNode(t, nil)
	request := Request{Volumes: []*batchpb.Volume{bucket("b", "/mnt/v")}}
	for script, says := range map[string]string{
		"echo access denied >&2; exit 3": "at /mnt/v: gcsfuse b: exit status 3: access denied",
		"exit 0":                         "succeeded but mounted nothing",
	} {
		standIn(t, "gcsfuse", script)
		_, err := node.Mount(t.Context(), request)
		wantError(t, err, says)
		wantEmpty(t, node.dir)
	}
}

func TestACancelEndsAMountThatHangs(t *testing.T) {
	started := filepath.Join(t.TempDir(), "started")
	must(t, exec.Command("mkfifo", started).Run())
	standIn(t, "gcsfuse", "echo >"+started+"; sleep 600")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(started)
		cancel()
	}()
	_, err := newNode(t, nil).Mount(ctx, Request{Volumes: []*batchpb.Volume{bucket("b", "/mnt/v")}})
	wantError(t, err, "context canceled")
}

// The real mount.nfs is sent to a port that hangs up.
func TestMountNFSSaysWhyItFailed(t *testing.T) {
	server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer server.Close()
	go func() {
		for {
			conn, err := server.Accept()
			if err != nil {
				return
			}
			conn.Close()
		}
	}()
	options := fmt.Sprintf("vers=4.1,port=%d,retry=0,soft,timeo=1,retrans=0", server.Addr().(*net.TCPAddr).Port)
	node := newNode(t, nil)
	_, err = node.Mount(t.Context(), Request{Volumes: []*batchpb.Volume{share("127.0.0.1", "/mnt/v", options)}})
	wantError(t, err, "mount 127.0.0.1:/export: exit status 32: mount.nfs")
	wantEmpty(t, node.dir)
}
