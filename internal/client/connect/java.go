package connect

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// Every JVM reads options from these variables, before and after its command line. The last value of a property wins.
const (
	javaFirstVariable = "JAVA_TOOL_OPTIONS"
	javaLastVariable  = "_JAVA_OPTIONS"
)

// launcherVariables hold options that Java's launcher, start scripts and Nextflow put on the command line.
var launcherVariables = []string{"JDK_JAVA_OPTIONS", "JAVA_OPTS", "NXF_OPTS"}

// Google's older client library trusts only a key store in its own jar. Java looks for such a
// resource on the boot class path first, so a file of the same name there takes its place.
const googleKeyStores = "com/google/api/client/googleapis/google"

// configureJava gives Java its own proxy, since it takes no notice of HTTPS_PROXY and may have had another route.
func (s *session) configureJava() error {
	before := javaProperties{}
	before.parse(s.env.first(javaFirstVariable))
	later := s.laterJavaProperties()
	maps.Copy(before, later)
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
	// The last variable is used only if need be, since start scripts drop their own defaults when it is set.
	variable := javaFirstVariable
	if slices.ContainsFunc(slices.Collect(maps.Keys(later)), replacedJavaProperty.MatchString) {
		variable = javaLastVariable
	}
	s.env.addOptions(variable, joinJavaOptions(options))
	return nil
}

var replacedJavaProperty = lazyregexp.New(`^(https\.proxy|http\.nonProxyHosts|javax\.net\.ssl\.trustStore)`)

// laterJavaProperties returns the properties that would overrule those of JAVA_TOOL_OPTIONS.
func (s *session) laterJavaProperties() javaProperties {
	later := javaProperties{}
	for _, name := range launcherVariables {
		later.parse(s.env.first(name))
	}
	for _, argument := range s.command {
		if strings.HasPrefix(argument, "-D") {
			later.add(argument)
		} else {
			later.parse(argument) // It may be a whole line for a shell.
		}
	}
	later.parse(s.env.first(javaLastVariable))
	return later
}

func joinJavaOptions(options []string) string {
	var words []string
	for _, option := range options {
		if strings.ContainsAny(option, " \t\n'\"") {
			option = `"` + strings.ReplaceAll(option, `"`, `"'"'"`) + `"`
		}
		words = append(words, option)
	}
	return strings.Join(words, " ")
}

// javaProperties are the system properties that the user has set.
type javaProperties map[string]string

var (
	javaOption = lazyregexp.New(`(?:"[^"]*"|'[^']*'|\S)+`)
	quotedPart = lazyregexp.New(`"([^"]*)"|'([^']*)'`)
)

func (p javaProperties) parse(options string) {
	for _, option := range javaOption.FindAllString(options, -1) {
		p.add(quotedPart.ReplaceAllString(option, "$1$2"))
	}
}

func (p javaProperties) add(option string) {
	if property, ok := strings.CutPrefix(option, "-D"); ok {
		name, value, _ := strings.Cut(property, "=")
		p[name] = value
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
