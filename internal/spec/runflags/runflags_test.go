package runflags

import (
	"errors"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

func TestHonoured(t *testing.T) {
	t.Parallel()
	env := []string{"DATA=/mnt/in", "GLAZE=deep blue", "EXTRA=--init --shm-size 1k"}
	port := network.MustParsePort("80/udp")
	for options, fill := range map[string]func(*Options){
		"":                              func(*Options) {},
		"--rm -i -q --restart=no":       func(*Options) {},
		"--privileged=false -it":        func(o *Options) { o.Config.Tty = true },
		"--net=host\r\n--ipc \\\n host": func(o *Options) { o.Host.NetworkMode, o.Host.IpcMode = "host", "host" },
		`-e "A=b c" -eB='$X' -e GLAZE -e C={1..3} -e D=*`: func(o *Options) {
			o.Config.Env = []string{"A=b c", "B=$X", "GLAZE=deep blue", "C={1..3}", "D=*"}
		},
		`-v ${DATA}/:/in:ro -e "G=$GLAZE" $EXTRA`: func(o *Options) {
			o.Host.Binds = []string{"/mnt/in:/in:ro"}
			o.Config.Env = []string{"G=deep blue"}
			o.Host.Init = new(true)
			o.Host.ShmSize = 1024
		},
		"-e ABSENT -w ${ABSENT:-/tmp}": func(o *Options) {
			o.Config.WorkingDir = "/tmp"
			o.Notes = []string{"the options name the variable ABSENT, which the task does not have"}
		},
		"-m 1.5GB --cpus .3 --memory-swap -1 --ulimit memlock=-1": func(o *Options) {
			o.Host.Memory, o.Host.NanoCPUs, o.Host.MemorySwap = 3<<29, 3e8, -1
			o.Host.Ulimits = []*container.Ulimit{{Name: "memlock", Soft: -1, Hard: -1}}
		},
		"--gpus all":            func(o *Options) { o.GPUs = &GPUs{} },
		"--gpus 2":              func(o *Options) { o.GPUs = &GPUs{Count: 2} },
		`--gpus '"device=0,2"'`: func(o *Options) { o.GPUs = &GPUs{Devices: []string{"0", "2"}} },
		"--mount type=bind,src=/a,dst=/b/,readonly --tmpfs /run:size=1m": func(o *Options) {
			o.Host.Mounts = []mount.Mount{{Type: mount.TypeBind, Source: "/a", Target: "/b", ReadOnly: true}}
			o.Host.Tmpfs = map[string]string{"/run": "size=1m"}
		},
		"--device /dev/fuse:r --security-opt apparmor:unconfined --security-opt systempaths=unconfined": func(o *Options) {
			o.Host.Devices = []container.DeviceMapping{{PathOnHost: "/dev/fuse", PathInContainer: "/dev/fuse", CgroupPermissions: "r"}}
			o.Host.SecurityOpt, o.Host.MaskedPaths, o.Host.ReadonlyPaths = []string{"apparmor:unconfined"}, []string{}, []string{}
		},
		"-p 127.0.0.1:8080:80/udp -h kiln --add-host db=[::1]": func(o *Options) {
			o.Config.ExposedPorts, o.Config.Hostname, o.Host.ExtraHosts = network.PortSet{port: {}}, "kiln", []string{"db:::1"}
			o.Host.PortBindings = network.PortMap{port: {{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: "8080"}}}
		},
		"--platform linux/arm/v7 --pull never --name db --entrypoint ''": func(o *Options) {
			o.Platform = &ocispec.Platform{OS: "linux", Architecture: "arm", Variant: "v7"}
			o.Pull, o.Name, o.Config.Entrypoint = PullNever, "db", []string{""}
		},
	} {
		if _, err := Parse(options); err != nil {
			t.Errorf("Parse(%q): %v", options, err)
		}
		got, err := Expand(options, env)
		want := &Options{}
		fill(want)
		diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Options{}), cmpopts.EquateComparable(netip.Addr{}))
		if err != nil || diff != "" {
			t.Errorf("Expand(%q): %v\n%s", options, err, diff)
		}
	}
}

func TestDetachNeedsABackgroundRunnable(t *testing.T) {
	t.Parallel()
	for options, detaches := range map[string]bool{"-d": true, "-td": true, "--detach": true, "--detach=false": false, "-t": false} {
		flags, err := Parse(options)
		if err != nil {
			t.Fatal(err)
		}
		if err := flags.CheckDetach(true); err != nil {
			t.Errorf("%s in the background: %v", options, err)
		}
		if err := flags.CheckDetach(false); (err != nil) != detaches {
			t.Errorf("%s in the foreground gave the error %v", options, err)
		}
	}
}

func TestRefused(t *testing.T) {
	t.Parallel()
	for options, want := range map[string]string{
		"--env-file $D":                 "--env-file: not supported",
		"--shm_size 1g":                 "--shm_size: not a flag",
		"-Z":                            "-Z: not a flag",
		"--shm-size":                    "needs an argument: --shm-size",
		"--user --init":                 "--user: needs a value",
		"--shm-size lots":               `--shm-size: "lots" is not a size`,
		"--cpus NaN":                    "--cpus:",
		"--rm=false":                    "no container outlives its task",
		"-e A=b c":                      `"c" is not a flag`,
		`-e "A=b`:                       "closing quote",
		"--init; true":                  "cannot be split",
		"-u $(id -u)":                   "1:4: commands and arithmetic",
		"-u \"${A:-`id`}\"":             "commands and arithmetic",
		"-e A=${B//x/y}":                "only $NAME",
		"-e A=pa$$word":                 "single quotes",
		"-v ./data:/data":               "neither an absolute path",
		"-v /a:/b:readonly":             "not a mode",
		"--mount type=bind,dst=/b":      "absolute path as its source",
		"--gpus device=0,1":             "both a count and devices",
		"-l candor.agent=x":             "Candor's own",
		"--security-opt seccomp=a":      "not read from a file",
		"--network a --net b":           "only one network",
		"-p 1-65535:1-65535":            "the limit is 4096 ports",
		"--help --cpus x --ip 10.0.0.1": "container\n--cpus: \"x\" is not a number of CPUs such as 1.5\n--ip:",
		strings.Repeat("-i ", 30_000):   "the limit is 65536",
	} {
		_, err := Parse(options)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.40q) = %v, want %q", options, err, want)
		}
	}
}

func TestVariablesAreCheckedOnTheNode(t *testing.T) {
	t.Parallel()
	for options, want := range map[string]string{
		"--shm-size $KEY":                    `--shm-size: "$KEY" is not a size such as 512m or 2g`,
		"--$KEY":                             "--$KEY: not a flag of docker run that Candor knows",
		strings.Repeat("-e A=$LARGE ", 1000): "with their variables filled in, the options pass the limit of 1048576 bytes",
	} {
		if _, err := Parse(options); err != nil {
			t.Errorf("Parse(%.40q): %v", options, err)
		}
		_, err := Expand(options, []string{`KEY=open"sesame`, "LARGE=" + strings.Repeat("x", 100_000)})
		if err == nil || err.Error() != want {
			t.Errorf("Expand(%.40q) = %v, want %s", options, err, want)
		}
	}
}

func TestManualListsEveryFlag(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/containers.md")
	if err != nil {
		t.Fatal(err)
	}
	_, names := flagSet(&Options{})
	for name := range refused {
		names[name] = nil
	}
	for name := range names {
		if !regexp.MustCompile("`--" + name + "[` ]").Match(manual) {
			t.Errorf("docs/containers.md does not list --%s", name)
		}
	}
}
