package jobssh

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// hostKeyAlias is the name under which all of a job's nodes have one host key.
const hostKeyAlias = "candor-job"

var (
	hostPattern = regexp.MustCompile(`^[A-Za-z0-9_:][A-Za-z0-9_.:-]*$`)
	// sessionVariable matches the variables that an SSH session gets. The job's own are left
	// out, because they may be secrets and sshd's settings are written to disk.
	sessionVariable = regexp.MustCompile(`^(PATH|HOME|TMPDIR|BATCH_(JOB|TASK|NODE|HOSTS|MAIN_NODE)_\w+|CANDOR_DEVICES|CUDA_VISIBLE_DEVICES|CUDA_DEVICE_ORDER|ASCEND_RT_VISIBLE_DEVICES)$`)
	escapeQuoted    = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

func sessionEnv(env []string) map[string]string {
	kept := map[string]string{}
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); sessionVariable.MatchString(name) {
			kept[name] = value
		}
	}
	return kept
}

func quoted(word string) string { return `"` + escapeQuoted.Replace(word) + `"` }

// tokenPath quotes a path for a setting in which OpenSSH expands % tokens.
func tokenPath(dir, name string) string {
	return quoted(strings.ReplaceAll(filepath.Join(dir, name), "%", "%%"))
}

// clientConfig returns two versions of ssh's settings. hosts covers only the job's nodes. all
// adds the node's usual settings for every other host.
func clientConfig(dir string, a *agentproto.Assignment) (hosts, all string, err error) {
	var b strings.Builder
	var names []string
	// This node comes first, so that it wins an address that several share.
	for i, h := range slices.Concat(a.Hosts[a.NodeIndex:], a.Hosts[:a.NodeIndex]) {
		validNames := hostPattern.MatchString(h.Name) && hostPattern.MatchString(h.Address)
		validPort := h.SSHPort >= 1 && h.SSHPort <= 65535
		if !validNames || !validPort {
			return "", "", fmt.Errorf("ssh cannot reach the node %q at the address %q and port %d", h.Name, h.Address, h.SSHPort)
		}
		// ssh matches names case-sensitively, and tools often turn them to lower case first.
		aliases := slices.Compact([]string{h.Name, strings.ToLower(h.Name), h.Address})
		if i == 0 {
			aliases = append(aliases, "localhost")
		}
		names = append(names, aliases...)
		fmt.Fprintf(&b, "Host %s\n  HostName %s\n  Port %d\n", strings.Join(aliases, " "), h.Address, h.SSHPort)
	}
	// With ConnectionAttempts, ssh tries once a second, and so waits for a node whose task starts later.
	fmt.Fprintf(&b, `Host %s
  IdentityFile %s
  IdentitiesOnly yes
  UserKnownHostsFile %s
  HostKeyAlias %s
  StrictHostKeyChecking yes
  CheckHostIP no
  BatchMode yes
  ConnectionAttempts 30
`, strings.Join(names, " "), tokenPath(dir, userKeyFile), tokenPath(dir, knownHostsFile), hostKeyAlias)
	hosts = b.String()
	return hosts, hosts + "Host * !" + strings.Join(names, " !") + "\n  Include ~/.ssh/config /etc/ssh/ssh_config\n", nil
}

func serverConfig(dir, user string, env map[string]string) (string, error) {
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if strings.ContainsAny(env[name], "\r\n") {
			return "", fmt.Errorf("the variable %s has a line break, which sshd cannot pass on", name)
		}
		variables = append(variables, quoted(name+"="+env[name]))
	}
	// StrictModes would refuse a folder below /tmp.
	return fmt.Sprintf(`HostKey %s
AuthorizedKeysFile %s
AuthenticationMethods publickey
PasswordAuthentication no
ChallengeResponseAuthentication no
AllowUsers %s
PermitRootLogin prohibit-password
PermitUserRC no
StrictModes no
LoginGraceTime 30
LogLevel ERROR
Subsystem sftp internal-sftp
SetEnv %s
`, quoted(filepath.Join(dir, hostKeyFile)), tokenPath(dir, authorizedKeysFile), quoted(user), strings.Join(variables, " ")), nil
}
