package gateway

import (
	"cmp"
	"net"
	"path"
	"slices"
	"strings"
)

const (
	// KeyPrefix starts the key by which a node's storage endpoint knows an attempt.
	KeyPrefix = "candor-task-"
	// ReasonHeader carries that key. It is the one header that both gsutil and gcloud take from a variable
	// and send with every request, so the Authorization header stays free for a job's own credentials.
	ReasonHeader = "X-Goog-Request-Reason"
	// MetadataPath is where the endpoint answers as a metadata server. A project's name follows it.
	MetadataPath = "/candor-metadata/"
	// BotoSuffix ends the name of each file that a node adds to BOTO_PATH.
	BotoSuffix = "candor.boto"
	// AuthoritiesSuffix ends the name of each file of authorities that a node makes.
	AuthoritiesSuffix = "candor-authorities.pem"
	// StateDirName is the folder for the tools' own files, if they cannot write to HOME.
	StateDirName = ".candor-google"
)

const (
	urlVariable      = "CANDOR_STORAGE_URL"
	keyVariable      = "CANDOR_STORAGE_KEY"
	reasonVariable   = "CLOUDSDK_CORE_REQUEST_REASON"
	endpointVariable = "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE"
	metadataVariable = "GCE_METADATA_ROOT"
	configVariable   = "CLOUDSDK_CONFIG"
	botoVariable     = "BOTO_PATH"
	caVariable       = "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE"
	ownCAVariable    = "CANDOR_STORAGE_OWN_CA_FILE" // what the job had in caVariable
	updateVariable   = "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK"

	apiPath = "/storage/v1/"
	// defaultBotoPath is what gsutil reads if BOTO_PATH is not set.
	defaultBotoPath = "/etc/boto.cfg:~/.boto"
)

// TaskSettings point gsutil and gcloud in a task at its node's storage endpoint.
type TaskSettings struct {
	Address  string // HOST:PORT, for plain HTTP
	BotoFile string
	Key      string
	// Project is set if gcloud is to find a stand-in account at the endpoint, since it sends nothing without one.
	Project string
	// AddAuthority returns a file like the job's own file of authorities, with the endpoint's added, or "" if it cannot. It may be nil.
	AddAuthority func(own string) string `json:"-"`
}

// Apply adds the settings to an environment. Where the job has told a tool of an endpoint, a proxy
// or an authority that the settings would clash with, that tool is left as it is.
func (s TaskSettings) Apply(env map[string]string) {
	DropTaskSettings(env)
	url := "http://" + s.Address
	env[urlVariable] = url
	env[keyVariable] = s.Key
	host, _, _ := net.SplitHostPort(s.Address)
	bypassProxy(env, host)
	if env["CLOUDSDK_PROXY_ADDRESS"] != "" || env["CLOUDSDK_CORE_UNIVERSE_DOMAIN"] != "" {
		return
	}
	servesGcloud := env[endpointVariable] == ""
	servesGsutil := env["BOTO_CONFIG"] == "" && s.extendAuthorities(env)
	if !servesGcloud && !servesGsutil {
		return
	}
	if servesGcloud {
		env[endpointVariable] = url + apiPath
	}
	if servesGsutil {
		env[botoVariable] = cmp.Or(env[botoVariable], defaultBotoPath) + ":" + s.BotoFile
	}
	env[reasonVariable] = strings.TrimSpace(env[reasonVariable] + " " + s.Key)
	env[updateVariable] = cmp.Or(env[updateVariable], "true")
	hasOwnMetadata := env[metadataVariable] != "" || env["GCE_METADATA_HOST"] != ""
	if s.Project != "" && !hasOwnMetadata {
		env[metadataVariable] = s.Address + MetadataPath + s.Project
	}
}

// extendAuthorities reports whether gsutil will trust the endpoint. A file that gcloud is given overrides the one in BotoFile.
func (s TaskSettings) extendAuthorities(env map[string]string) bool {
	own := env[caVariable]
	if own == "" || s.AddAuthority == nil {
		return own == ""
	}
	extended := s.AddAuthority(own)
	if extended == "" {
		return false
	}
	env[ownCAVariable] = own
	env[caVariable] = extended
	return true
}

// bypassProxy keeps the calls to a host away from any proxy that the environment names.
func bypassProxy(env map[string]string, host string) {
	proxies := []string{"http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}
	if !slices.ContainsFunc(proxies, func(name string) bool { return env[name] != "" }) {
		return
	}
	names := [2]string{"no_proxy", "NO_PROXY"}
	either := cmp.Or(env[names[0]], env[names[1]])
	for _, name := range names {
		list := cmp.Or(env[name], either)
		if list != "*" && !slices.Contains(strings.Split(list, ","), host) {
			env[name] = strings.TrimPrefix(list+","+host, ",")
		}
	}
}

// MoveState makes the tools keep their own files in the folder StateDirName within dir. write must store a text under a name, and return its path.
func MoveState(env map[string]string, dir string, write func(name, text string) (string, error)) error {
	dir = path.Join(dir, StateDirName)
	env[configVariable] = cmp.Or(env[configVariable], dir)
	if !strings.HasSuffix(env[botoVariable], BotoSuffix) {
		return nil
	}
	file, err := write("state."+BotoSuffix, "[GSUtil]\nstate_dir = "+BotoValue(dir+"/gsutil")+"\n")
	if err != nil {
		return err
	}
	env[botoVariable] = file + ":" + env[botoVariable] // The job's own files come later, and so win.
	return nil
}

// BotoValue escapes a value for gsutil's configuration.
func BotoValue(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// DropTaskSettings removes from an environment what a node has added for one attempt, and leaves the job's own values.
func DropTaskSettings(env map[string]string) {
	set := func(name, value string) {
		env[name] = value
		if value == "" {
			delete(env, name)
		}
	}
	if url := env[urlVariable]; url != "" && env[endpointVariable] == url+apiPath {
		delete(env, endpointVariable)
	}
	if own := env[ownCAVariable]; own != "" && strings.HasSuffix(env[caVariable], AuthoritiesSuffix) {
		env[caVariable] = own
	}
	delete(env, ownCAVariable)
	delete(env, urlVariable)
	delete(env, keyVariable)
	if reason, key := CutKey(env[reasonVariable]); key != "" {
		set(reasonVariable, reason)
	}
	if strings.Contains(env[metadataVariable], MetadataPath) {
		delete(env, metadataVariable)
	}
	if path.Base(env[configVariable]) == StateDirName {
		delete(env, configVariable)
	}
	if strings.Contains(env[botoVariable], BotoSuffix) {
		files := strings.Split(env[botoVariable], ":")
		files = slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, BotoSuffix) })
		set(botoVariable, strings.Join(files, ":"))
		if env[botoVariable] == defaultBotoPath {
			delete(env, botoVariable)
		}
	}
}

// CutKey takes an attempt's key out of a request's reason. The key is "" if there is none.
func CutKey(text string) (reason, key string) {
	before, after, found := strings.Cut(text, KeyPrefix)
	rest, after, _ := strings.Cut(after, " ")
	if !found || rest == "" {
		return text, ""
	}
	return strings.TrimSpace(before + after), KeyPrefix + rest
}
