package runflags

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/container"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// text refuses a value that begins with --. That is the next flag, and the value was forgotten.
func text(s string) (string, error) {
	if strings.HasPrefix(s, "--") {
		return "", fmt.Errorf("needs a value, and is followed by the flag %q", s)
	}
	return s, nil
}

func absolute(s string) (string, error) {
	if !path.IsAbs(s) {
		return "", fmt.Errorf("%q is not an absolute path", s)
	}
	return s, nil
}

func variable(s string) (string, error) {
	if s == "" || s[0] == '=' {
		return "", errors.New("needs NAME or NAME=VALUE")
	}
	return text(s)
}

func boolean(s string) (bool, error) {
	b, err := strconv.ParseBool(s)
	if err != nil {
		return false, fmt.Errorf("%q is not true or false", s)
	}
	return b, nil
}

func integer[T int | int64](s string) (T, error) {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", s)
	}
	return T(n), nil
}

func size(s string) (int64, error) {
	n, err := units.RAMInBytes(s)
	if err != nil || n < 0 || n == math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size such as 512m or 2g", s)
	}
	return n, nil
}

func sizeOrUnlimited(s string) (int64, error) {
	if s == "-1" {
		return -1, nil
	}
	return size(s)
}

func nanoCPUs(s string) (int64, error) {
	const most = 1 << 20
	if cpus, err := strconv.ParseFloat(s, 64); err == nil && cpus >= 0 && cpus <= most {
		return int64(math.Round(cpus * 1e9)), nil
	}
	return 0, fmt.Errorf("%q is not a number of CPUs such as 1.5", s)
}

func pointer[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(s string) (*T, error) {
		value, err := parse(s)
		return &value, err
	}
}

func choice[T ~string](allowed ...T) func(string) (T, error) {
	return func(s string) (T, error) {
		if !slices.Contains(allowed, T(s)) {
			return "", fmt.Errorf("%q is not one of %q", s, allowed)
		}
		return T(s), nil
	}
}

func mode[T interface {
	~string
	Valid() bool
}](allowed string) func(string) (T, error) {
	return func(s string) (T, error) {
		if !T(s).Valid() {
			return "", fmt.Errorf("%q is not %s", s, allowed)
		}
		return T(s), nil
	}
}

var namePattern = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)

func containerName(s string) (string, error) {
	if !namePattern.MatchString(s) {
		return "", fmt.Errorf("%q is not a name of letters, digits, _, . and -", s)
	}
	return s, nil
}

func platform(s string) (*ocispec.Platform, error) {
	parts := strings.Split(strings.ToLower(s), "/")
	if parts[0] != "linux" {
		parts = slices.Insert(parts, 0, "linux")
	}
	if len(parts) < 2 || len(parts) > 3 || !namePattern.MatchString(parts[1]) || parts[1] == "windows" {
		return nil, fmt.Errorf("%q is not a Linux platform such as linux/amd64", s)
	}
	return &ocispec.Platform{OS: parts[0], Architecture: parts[1], Variant: strings.Join(parts[2:], "")}, nil
}

func noHealthcheck(s string) (*container.HealthConfig, error) {
	off, err := boolean(s)
	if !off {
		return nil, err
	}
	return &container.HealthConfig{Test: []string{"NONE"}}, nil
}

func (o *Options) addLabel(s string) error {
	key, value, _ := strings.Cut(s, "=")
	if key == "" {
		return errors.New("needs KEY or KEY=VALUE")
	}
	if strings.HasPrefix(key, LabelPrefix) {
		return fmt.Errorf("labels that start with %q are Candor's own", LabelPrefix)
	}
	put(&o.Config.Labels, key, value)
	return nil
}

func (o *Options) addSecurityOpt(s string) error {
	switch option := strings.Replace(s, ":", "=", 1); {
	case option == "systempaths=unconfined": // The engine knows it only as empty lists.
		o.Host.MaskedPaths = []string{}
		o.Host.ReadonlyPaths = []string{}
		return nil
	case strings.HasPrefix(option, "seccomp=") && option != "seccomp=unconfined" && option != "seccomp=builtin":
		return errors.New("a seccomp profile is not read from a file; only seccomp=unconfined and seccomp=builtin are supported")
	}
	return each(&o.Host.SecurityOpt, text)(s)
}

// fields splits the comma-separated value of --mount or --gpus.
func fields(s string) ([]string, error) {
	record, err := csv.NewReader(strings.NewReader(s)).Read()
	if err != nil {
		return nil, fmt.Errorf("%q is not a list of KEY=VALUE with commas between: %w", s, err)
	}
	return record, nil
}

func gpus(s string) (*GPUs, error) {
	list, err := fields(s)
	if err != nil {
		return nil, err
	}
	g := &GPUs{}
	for _, field := range list {
		key, value, ok := strings.Cut(field, "=")
		if !ok {
			key, value = "count", field
		}
		switch {
		case key == "driver" && value == "nvidia", value == "all" && (key == "count" || key == "device"):
		case key == "count":
			g.Count, err = strconv.Atoi(value)
			if err != nil || g.Count < 1 {
				return nil, fmt.Errorf(`%q is not "all" or a number of GPUs`, value)
			}
		case key == "device":
			g.Devices = strings.Split(value, ",")
		case key == "capabilities":
			g.Capabilities = strings.Split(value, ",")
		default:
			return nil, fmt.Errorf("%q is not supported; count, device, capabilities and driver=nvidia are", field)
		}
	}
	if g.Count > 0 && g.Devices != nil {
		return nil, errors.New(`has both a count and devices; write several devices as '"device=0,1"'`)
	}
	return g, nil
}

func device(s string) (container.DeviceMapping, error) {
	parts := strings.Split(s, ":")
	d := container.DeviceMapping{PathOnHost: parts[0], PathInContainer: parts[0], CgroupPermissions: "rwm"}
	rest := parts[1:]
	if len(rest) > 0 && path.IsAbs(rest[0]) {
		d.PathInContainer, rest = rest[0], rest[1:]
	}
	if len(rest) > 0 && rest[0] != "" && strings.Trim(rest[0], "rwm") == "" {
		d.CgroupPermissions, rest = rest[0], rest[1:]
	}
	if !path.IsAbs(d.PathOnHost) || len(rest) > 0 {
		return d, fmt.Errorf("%q is not /HOST/PATH[:/CONTAINER/PATH][:rwm]", s)
	}
	return d, nil
}
