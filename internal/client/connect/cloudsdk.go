package connect

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/candor-batch/candor/internal/shared/gateway"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

var (
	// These match SECTION/KEY of the settings that say who the user is and how Google is reached.
	gcloudReplaced = lazyregexp.New(`^(auth|proxy|context_aware|api_endpoint_overrides)/|^core/(account|universe_domain)$`)
	botoReplaced   = lazyregexp.New(`^credentials/(gs_|use_client_certificate)|^(oauth2|googlecompute)/|^boto/proxy`)
)

// configureGcloud gives gcloud a copy of the user's configurations, since it writes logs and caches beside them.
func (s *session) configureGcloud() error {
	own := cmp.Or(s.env.first("CLOUDSDK_CONFIG"), filepath.Join(s.env.first("HOME"), ".config", "gcloud"))
	configurations, _ := os.ReadDir(filepath.Join(own, "configurations")) // The user may have none.
	names := []string{"active_config"}
	for _, entry := range configurations {
		names = append(names, filepath.Join("configurations", entry.Name()))
	}
	for _, name := range names {
		if _, err := s.copySettings(filepath.Join(own, name), filepath.Join("gcloud", name), gcloudReplaced); err != nil {
			return err
		}
	}
	token, err := s.write("gcloud/token", []byte(s.identity.Token))
	if err != nil {
		return err
	}
	s.env.unset("CLOUDSDK_AUTH_", "CLOUDSDK_PROXY_", "CLOUDSDK_CONTEXT_AWARE_", "CLOUDSDK_CORE_ACCOUNT", "CLOUDSDK_CORE_UNIVERSE_DOMAIN")
	s.env.set(filepath.Dir(token), "CLOUDSDK_CONFIG")
	s.env.set(token, "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE")
	s.env.set(s.identity.Project, "CLOUDSDK_CORE_PROJECT")
	s.env.set(s.general.url()+"/", "CLOUDSDK_API_ENDPOINT_OVERRIDES_BATCH", "CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING")
	s.env.set(s.general.url()+"/storage/v1/", "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE")
	s.env.set("false", "CLOUDSDK_CORE_CHECK_GCE_METADATA", "CLOUDSDK_CORE_PASS_CREDENTIALS_TO_GSUTIL")
	// With a new folder each time, gcloud would look for updates in every run.
	s.env.set("true", "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "CLOUDSDK_SURVEY_DISABLE_PROMPTS")
	return nil
}

const botoSettings = `[Credentials]
gs_oauth2_refresh_token = candor
[Boto]
proxy = %s
proxy_port = %d
ca_certificates_file = %s
[GSUtil]
default_project_id = %s
state_dir = %s
prefer_api = json
software_update_check_period = 0
`

func (s *session) configureGsutil() error {
	const usual = "/etc/boto.cfg:~/.boto"
	var paths []string
	for i, own := range filepath.SplitList(cmp.Or(s.env.first("BOTO_CONFIG", "BOTO_PATH"), usual)) {
		if inHome, ok := strings.CutPrefix(own, "~/"); ok {
			own = filepath.Join(s.env.first("HOME"), inHome)
		}
		path, err := s.copySettings(own, fmt.Sprintf("boto/%d.cfg", i), botoReplaced)
		if err != nil {
			return err
		}
		if path != "" {
			paths = append(paths, path)
		}
	}
	// Its state includes the tokens that it has cached, and the addresses of unfinished uploads.
	state := filepath.Join(s.env.changed("CLOUDSDK_CONFIG"), "gsutil")
	settings := fmt.Appendf(nil, botoSettings, s.general.address.IP, s.general.address.Port,
		gateway.BotoValue(s.env.changed(gcloudBundleVariable)), s.identity.Project, gateway.BotoValue(state))
	last, err := s.write("boto/candor.cfg", settings)
	if err != nil {
		return err
	}
	s.env.unset("BOTO_CONFIG")
	s.env.set(strings.Join(append(paths, last), ":"), "BOTO_PATH")
	return nil
}

// copySettings copies an INI file into the session's folder, without the replaced settings.
// It returns the copy's path, or "" if the file cannot be read, which the tools take as empty.
func (s *session) copySettings(from, to string, replaced *lazyregexp.Regexp) (string, error) {
	text, err := os.ReadFile(from)
	if err != nil {
		return "", nil
	}
	return s.write(to, []byte(withoutSettings(string(text), replaced)))
}

func withoutSettings(text string, unwanted *lazyregexp.Regexp) string {
	var kept strings.Builder
	var section string
	for line := range strings.Lines(text) {
		content := strings.ToLower(strings.TrimSpace(line))
		key, _, _ := strings.Cut(strings.Replace(content, ":", "=", 1), "=")
		if strings.HasPrefix(content, "[") {
			section, _, _ = strings.Cut(content[1:], "]")
		} else if unwanted.MatchString(section + "/" + strings.TrimSpace(key)) {
			continue
		}
		kept.WriteString(line)
	}
	return kept.String()
}
