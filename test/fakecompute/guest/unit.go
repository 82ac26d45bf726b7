package guest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var unitDirs = []string{"/etc/systemd/system", "/run/systemd/system"}

// unit is the settings of a service file, each with all its values.
type unit map[string][]string

func readUnit(name string) (unit, error) {
	for _, dir := range unitDirs {
		if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			u := parseUnit(string(text))
			if u.last("ExecStart") == "" {
				return nil, fmt.Errorf("unit %s has no ExecStart", name)
			}
			return u, nil
		}
	}
	return nil, fmt.Errorf("unit %s not found", name)
}

func parseUnit(text string) unit {
	u := unit{}
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		if key, value, ok := strings.Cut(line, "="); ok {
			key = strings.TrimSpace(key)
			u[key] = append(u[key], strings.TrimSpace(value))
		}
	}
	return u
}

func (u unit) last(key string) string {
	if values := u[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// script does the unit's work in a shell, whose quoting is close to systemd's.
func (u unit) script() string {
	lines := []string{"set -aef"}
	for _, assignments := range u["Environment"] {
		lines = append(lines, "export "+assignments)
	}
	for _, file := range u["EnvironmentFile"] {
		if path, optional := strings.CutPrefix(file, "-"); !optional || exists(path) {
			lines = append(lines, ". "+path)
		}
	}
	lines = append(lines, "cd "+cmp.Or(u.last("WorkingDirectory"), "/"))
	for _, command := range u["ExecStartPre"] {
		if rest, optional := strings.CutPrefix(command, "-"); optional {
			command = rest + " || true"
		}
		lines = append(lines, command)
	}
	lines = append(lines, "exec "+u.last("ExecStart"))
	return strings.NewReplacer("%%", "%", "$$", `\$`, "%H", "$HOSTNAME").Replace(strings.Join(lines, "\n"))
}

func (u unit) restartsAfter(status int) bool {
	if slices.Contains(strings.Fields(strings.Join(u["RestartPreventExitStatus"], " ")), fmt.Sprint(status)) {
		return false
	}
	policy := u.last("Restart")
	return policy == "always" || (policy == "on-failure" && status != 0)
}

func (u unit) restartDelay() time.Duration {
	for _, suffix := range []string{"", "s"} {
		if delay, err := time.ParseDuration(u.last("RestartSec") + suffix); err == nil {
			return delay
		}
	}
	return 100 * time.Millisecond
}
