package runner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/agent/devices"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// inherited are the agent's variables that describe the machine. No other
// reaches a task, since any may be a token or a database's address.
var inherited = []string{
	"PATH", "LD_LIBRARY_PATH", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "SSL_CERT_FILE", "SSL_CERT_DIR", "DOCKER_HOST",
	"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
}

type variables map[string]string

func (v variables) list() []string {
	list := make([]string, 0, len(v))
	for name, value := range v {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// add sets variables from pairs of the form NAME=VALUE.
func (v variables) add(pairs []string) {
	for _, pair := range pairs {
		if name, value, isSet := strings.Cut(pair, "="); isSet {
			v[name] = value
		}
	}
}

// resolveVariables lays each runnable's environment over the task's. It comes
// before the first runnable, so that a missing secret wastes no work.
func (a *Attempt) resolveVariables() error {
	var own batchpb.Environment
	if err := proto.Unmarshal(a.task.Environment, &own); err != nil {
		return fmt.Errorf("read the task's environment: %w", err)
	}
	task := variables{}
	maps.Copy(task, a.spec.GetEnvironments()) //nolint:staticcheck // deprecated, but Google still honours it
	if err := a.overlay(task, a.spec.GetEnvironment()); err != nil {
		return err
	}
	if err := a.overlay(task, &own); err != nil {
		return err
	}
	for _, r := range a.spec.GetRunnables() {
		layered := task
		if r.GetEnvironment() != nil {
			layered = maps.Clone(task)
		}
		if _, _, err := a.registryLogin(r.GetContainer()); err != nil {
			return err
		}
		if err := a.overlay(layered, r.GetEnvironment()); err != nil {
			return err
		}
		a.makeTempDir(layered)
		a.variables = append(a.variables, layered)
	}
	return nil
}

func (a *Attempt) overlay(v variables, layer *batchpb.Environment) error {
	if layer.GetEncryptedVariables().GetCipherText() != "" {
		return errors.New("encryptedVariables need Cloud KMS, which this node cannot use; put the values in secretVariables")
	}
	maps.Copy(v, layer.GetVariables())
	for _, name := range slices.Sorted(maps.Keys(layer.GetSecretVariables())) {
		secret := layer.GetSecretVariables()[name]
		value, err := a.secret(secret)
		if err != nil {
			return err
		}
		if strings.ContainsRune(value, 0) {
			return fmt.Errorf("secret %s holds a NUL byte, which the variable %s cannot", secret, name)
		}
		v[name] = value
	}
	return nil
}

func (a *Attempt) secret(name string) (string, error) {
	value, found := a.task.Secrets[name]
	if !found {
		return "", fmt.Errorf("secret %s does not exist", name)
	}
	return string(value), nil
}

// addTaskEnv adds what scripts and containers both get.
func (a *Attempt) addTaskEnv(v, own variables) {
	v["BATCH_JOB_ID"] = a.task.JobID
	v["BATCH_JOB_UID"] = a.task.JobUID
	v["BATCH_TASK_INDEX"] = strconv.Itoa(a.task.Attempt.Task)
	v["BATCH_TASK_COUNT"] = strconv.Itoa(a.task.TaskCount)
	v["BATCH_TASK_RETRY_ATTEMPT"] = strconv.Itoa(a.task.Retry)
	v["BATCH_NODE_INDEX"] = strconv.Itoa(a.task.NodeIndex)
	v["BATCH_NODE_COUNT"] = strconv.Itoa(a.task.NodeCount)
	if len(a.task.Hosts) > 0 {
		v["BATCH_MAIN_NODE_HOSTNAME"] = hostName(a.task.Hosts[0])
	}
	if a.hostsFile != "" {
		v["BATCH_HOSTS_FILE"] = a.hostsFile
	}
	maps.Copy(v, own)
}

// scriptEnv is a script's whole environment, given the job's own variables for it.
func (a *Attempt) scriptEnv(own variables, note func(string)) []string {
	v := make(variables, 24)
	v["PATH"] = defaultPath
	v["USER"] = a.user.name
	v["LOGNAME"] = a.user.name
	v["HOME"] = cmp.Or(a.user.home, a.workspace.workDir())
	if a.user.shell != "" {
		v["SHELL"] = a.user.shell
	}
	for _, name := range inherited {
		if value := os.Getenv(name); value != "" {
			v[name] = value
		}
	}
	if a.sandbox != nil { // The agent's would lead past the job's own /tmp, to a folder that all jobs share.
		delete(v, "TMPDIR")
	}
	a.addImageEnv(v)
	a.addTaskEnv(v, own)
	if a.ssh != nil {
		v["PATH"] = a.ssh.Path(v["PATH"])
	}
	maps.Copy(v, a.extraVariables)
	a.addCommandsToPath(v)
	a.addStorageEnv(v, note)
	a.addDeviceEnv(v, note)
	return v.list()
}

func (a *Attempt) deviceEnv() []string {
	if steps := a.task.Launch.Steps; steps != nil {
		return a.numberedDeviceEnv(a.stepDevices(), steps.DevicesVariable)
	}
	if a.node.Pod != nil {
		return a.node.Pod.DeviceEnv(a.task.Devices)
	}
	return devices.Env(a.task.Devices, a.node.Devices(), a.hasOnlyOwnNPUs())
}

func (a *Attempt) addDeviceEnv(v variables, note func(string)) {
	for _, pair := range a.deviceEnv() {
		name, value, _ := strings.Cut(pair, "=")
		if wanted, set := v[name]; set && wanted != value {
			note(fmt.Sprintf("%s is %q and not the job's value: it names the devices that this task was given", name, value))
		}
		v[name] = value
	}
}
