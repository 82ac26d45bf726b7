package connect

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// javaVariables hold options for every JVM. Where they disagree, the later one wins.
var javaVariables = []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"}

// Google's older client library trusts only a key store in its own jar. Java looks for such a
// resource on the boot class path first, so a file of the same name there takes its place.
const googleKeyStores = "com/google/api/client/googleapis/google"

// configureJava gives Java its own proxy, since it takes no notice of HTTPS_PROXY and may have had another route.
func (s *session) configureJava() error {
	before := javaProperties{}
	for _, name := range javaVariables {
		before.parse(s.env.first(name))
	}
	p, err := s.openProxy(before.route)
	if err != nil {
		return err
	}
	store, err := s.javaTrustStore(before)
	if err != nil {
		return err
	}
	for _, extension := range []string{".p12", ".jks"} { // Java reads PKCS #12 in place of JKS too.
		if _, err := s.write("java/"+googleKeyStores+extension, store); err != nil {
			return err
		}
	}
	storePath, err := s.write("java/trust.p12", store)
	if err != nil {
		return err
	}
	options := []string{
		"-Dhttps.proxyHost=" + p.address.IP.String(),
		fmt.Sprint("-Dhttps.proxyPort=", p.address.Port),
		"-Djavax.net.ssl.trustStore=" + storePath,
		"-Djavax.net.ssl.trustStoreType=PKCS12",
		"-Xbootclasspath/a:" + filepath.Dir(storePath),
	}
	if bypassed := before.bypassed(); slices.ContainsFunc(bypassed, coversInterceptedHost) {
		kept := append(slices.DeleteFunc(bypassed, coversInterceptedHost), "localhost")
		options = append(options, "-Dhttp.nonProxyHosts="+strings.Join(kept, "|"))
	}
	s.addJavaOptions(options)
	return nil
}

var replacedJavaProperty = regexp.MustCompile(`-D(https\.proxy|http\.nonProxyHosts|javax\.net\.ssl\.trustStore)`)

// addJavaOptions appends options to JAVA_TOOL_OPTIONS, and to any variable that would overrule it.
func (s *session) addJavaOptions(options []string) {
	for i, option := range options {
		if strings.ContainsAny(option, " \t\n'\"") {
			options[i] = `"` + strings.ReplaceAll(option, `"`, `"'"'"`) + `"`
		}
	}
	for i, name := range javaVariables {
		own := s.env.first(name)
		if i == 0 || replacedJavaProperty.MatchString(own) {
			s.env.set(strings.TrimSpace(own+" "+strings.Join(options, " ")), name)
		}
	}
}

// javaProperties are the system properties that the user's variables set.
type javaProperties map[string]string

var (
	javaOption = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
	quotedPart = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

func (p javaProperties) parse(options string) {
	for _, option := range javaOption.FindAllString(options, -1) {
		if property, ok := strings.CutPrefix(quotedPart.ReplaceAllString(option, "$1$2"), "-D"); ok {
			name, value, _ := strings.Cut(property, "=")
			p[name] = value
		}
	}
}

// bypassed returns the patterns of the hosts that Java reaches without a proxy.
func (p javaProperties) bypassed() []string {
	return strings.FieldsFunc(strings.ToLower(p["http.nonProxyHosts"]), func(r rune) bool { return r == '|' })
}

func matchesHost(pattern, host string) bool {
	matches, _ := path.Match(pattern, host) // A pattern that is not valid matches nothing.
	return matches
}

func coversInterceptedHost(pattern string) bool {
	return slices.ContainsFunc(interceptedHosts, func(host string) bool { return matchesHost(pattern, host) })
}

func (p javaProperties) route(target *url.URL) (*url.URL, error) {
	host := canonicalHost(target.Host)
	switch {
	case slices.ContainsFunc(p.bypassed(), func(pattern string) bool { return matchesHost(pattern, host) }):
		return nil, nil
	case p["https.proxyHost"] != "":
		return &url.URL{Scheme: "http", Host: net.JoinHostPort(p["https.proxyHost"], cmp.Or(p["https.proxyPort"], "443"))}, nil
	case p["socksProxyHost"] != "":
		return &url.URL{Scheme: "socks5", Host: net.JoinHostPort(p["socksProxyHost"], cmp.Or(p["socksProxyPort"], "1080"))}, nil
	}
	return nil, nil
}
