package jobssh

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
)

// The files in a member's folder.
const (
	binDir             = "bin"
	userKeyFile        = "id_ed25519"
	hostKeyFile        = "host_ed25519"
	authorizedKeysFile = "authorized_keys"
	knownHostsFile     = "known_hosts"
	hostsConfigFile    = "hosts_config"
	clientConfigFile   = "ssh_config"
	serverConfigFile   = "sshd_config"
	shadowFile         = "shadow"
)

// privilegeSeparationDir is an empty folder that sshd needs when it runs as root. On Debian
// and Ubuntu it exists only while the node's own SSH service runs.
const privilegeSeparationDir = "/run/sshd"

// prepare writes the member's keys and settings, and works out the command that starts its sshd.
func (m *Member) prepare(ctx context.Context, config Config) error {
	if strings.ContainsAny(m.dir, ":\n") || strings.Contains(m.dir, "${") {
		return fmt.Errorf(`PATH and OpenSSH's settings cannot name the folder %q; choose a data folder without ":" and "${"`, m.dir)
	}
	sshd, err := findSSHD()
	if err != nil {
		return err
	}
	user, err := lookUpAccount(ctx, config.UID)
	if err != nil {
		return err
	}
	env := sessionEnv(config.Env)
	env["PATH"] = m.Path(env["PATH"])

	files, err := keyFiles(config.Assignment.SSHSeed)
	if err != nil {
		return err
	}
	maps.Copy(files, wrappers(m.dir))
	files[hostsConfigFile], files[clientConfigFile], err = clientConfig(m.dir, config.Assignment)
	if err != nil {
		return err
	}
	files[serverConfigFile], err = serverConfig(m.dir, user.name, env)
	if err != nil {
		return err
	}
	if !user.usable {
		passwd, err := user.passwd(config.UID, config.GID, env["HOME"])
		if err != nil {
			return err
		}
		m.files = map[string]string{"/etc/passwd": passwd}
	}

	m.sshd = []string{sshd, "-i", "-e", "-f", filepath.Join(m.dir, serverConfigFile)}
	if config.UID == 0 {
		_ = os.Mkdir(privilegeSeparationDir, 0o755) // If this fails and sshd needs the folder, sshd says so.
		if user.locked() {
			files[shadowFile] = user.name + ":*:::::::\n"
			m.sshd, err = withShadow(filepath.Join(m.dir, shadowFile), m.sshd)
			if err != nil {
				return err
			}
		}
	}
	return writeAll(m.dir, files, config.UID, config.GID)
}

// keyFiles derives the user's and the host's keys from the job's seed, so that all of its nodes have the same.
func keyFiles(seed []byte) (map[string]string, error) {
	userKey, userPublic, err := keyPair(seed)
	if err != nil {
		return nil, err
	}
	hostSeed := sha256.Sum256(append([]byte("candor host key"), seed...))
	hostKey, hostPublic, err := keyPair(hostSeed[:])
	if err != nil {
		return nil, err
	}
	return map[string]string{
		userKeyFile:        userKey,
		authorizedKeysFile: userPublic,
		hostKeyFile:        hostKey,
		knownHostsFile:     hostKeyAlias + " " + hostPublic,
	}, nil
}

func keyPair(seed []byte) (private, public string, err error) {
	key := ed25519.NewKeyFromSeed(seed)
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return "", "", err
	}
	publicKey, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		return "", "", err
	}
	return string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(publicKey)), nil
}

// wrappers returns scripts that run the node's ssh, scp and sftp with the job's settings. They are
// needed because no variable, not even HOME, tells OpenSSH where its settings are.
func wrappers(dir string) map[string]string {
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	files := map[string]string{}
	for _, name := range []string{"ssh", "scp", "sftp"} {
		if path, err := exec.LookPath(name); err == nil {
			files[filepath.Join(binDir, name)] = fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", quote(path), quote(filepath.Join(dir, clientConfigFile)))
		}
	}
	return files
}

// writeAll writes the member's files. Only the private keys belong to the task's user. The other
// files hold no secret, and ssh in a container would refuse settings that some third user owns.
func writeAll(dir string, files map[string]string, uid, gid int) error {
	// If a child were forked while a wrapper is open for writing, running that wrapper would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	bin := filepath.Join(dir, binDir)
	if err := os.Mkdir(bin, 0o755); err != nil {
		return err
	}
	modes := map[string]os.FileMode{bin: 0o755, dir: 0o755}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
		isPrivateKey := name == userKeyFile || name == hostKeyFile
		switch {
		case filepath.Dir(name) == binDir:
			modes[path] = 0o755
		case !isPrivateKey:
			modes[path] = 0o644
		case os.Geteuid() == 0:
			if err := os.Chown(path, uid, gid); err != nil {
				return err
			}
		}
	}
	// The modes are set separately, so that the agent's umask cannot narrow them.
	for path, mode := range modes {
		if err := os.Chmod(path, mode); err != nil {
			return err
		}
	}
	return nil
}
