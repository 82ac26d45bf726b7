package connect

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/candor-batch/candor/internal/shared/gateway"
)

func TestBypassList(t *testing.T) {
	for before, want := range map[string]string{
		"":                                     "localhost,127.0.0.1",
		"*":                                    "localhost,127.0.0.1",
		"127.0.0.1, .corp.test,10.0.0.0/8,::1": "127.0.0.1,.corp.test,10.0.0.0/8,::1,localhost",
		"*.googleapis.com,.com,Storage.googleapis.com:443,apis.com":  "localhost,127.0.0.1",
		"bigquery.googleapis.com,metadata.google.internal,localhost": "bigquery.googleapis.com,metadata.google.internal,localhost,127.0.0.1",
	} {
		if got := bypassList(before); got != want {
			t.Errorf("%q became %q, want %q", before, got, want)
		}
	}
}

func TestBothSpellingsOfTheBypassListCount(t *testing.T) {
	_, env := open(t, "NO_PROXY=upper.test,both.test", "no_proxy=both.test,lower.test")
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		expect(t, env[name], "upper.test,both.test,lower.test")
	}
}

func TestJavasRoute(t *testing.T) {
	for options, want := range map[string]string{
		"-Xmx1g":                  "<nil>",
		"-Dhttps.proxyHost=proxy": "http://proxy:443",
		`-Dhttps.proxyHost=old "-Dhttps.proxyHost=new" -Dhttps.proxyPort='3128'`: "http://new:3128",
		"-Dhttps.proxyHost=proxy -Dhttp.nonProxyHosts=localhost|*.Corp.test":     "<nil>",
		"-DsocksProxyHost=socks":                 "socks5://socks:1080",
		`-Dnote="not -Dhttps.proxyHost=a proxy"`: "<nil>",
	} {
		properties := javaProperties{}
		properties.parse(options)
		if got := fmt.Sprint(must(properties.route(&url.URL{Host: "git.corp.test:443"}))); got != want {
			t.Errorf("with %s, the proxy is %s, want %s", options, got, want)
		}
	}
}

func TestJavaOptionsAreKeptAndOverruled(t *testing.T) {
	const bypass = "-Dhttp.nonProxyHosts=*.googleapis.com|*.test"
	for _, c := range []struct {
		command          []string
		variable, winner string
	}{
		{[]string{"java", "-Dconfig.file=a b"}, "JAVA_TOOL_OPTIONS=-Xmx1g " + bypass, "JAVA_TOOL_OPTIONS"},
		{[]string{"java", bypass}, "_JAVA_OPTIONS=-Xmx1g", "_JAVA_OPTIONS"},
		{[]string{"sh", "-c", "java '" + bypass + "' -jar a.jar"}, "JAVA_TOOL_OPTIONS=-Xmx1g", "_JAVA_OPTIONS"},
		{[]string{"nextflow"}, "NXF_OPTS=" + bypass, "_JAVA_OPTIONS"},
	} {
		_, env := openFor(t, c.command, c.variable)
		name, own, _ := strings.Cut(c.variable, "=")
		expect(t, env[name], own)
		winning := javaProperties{}
		winning.parse(env[c.winner])
		if winning["https.proxyHost"] != "127.0.0.1" || winning["http.nonProxyHosts"] != "*.test|localhost" {
			t.Errorf("for %q with %s, %s has %v", c.command, c.variable, c.winner, winning)
		}
	}
}

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "with space")
	must(0, os.WriteFile(path, content, 0o600))
	return path
}

func TestTheUsersAuthoritiesStayTrusted(t *testing.T) {
	own := must(gateway.NewAuthority("corp.test")).PEM()
	der := decodePEM(own)[0]
	file := writeFile(t, own)
	s, env := open(t, "REQUESTS_CA_BUNDLE="+filepath.Dir(file), "NODE_EXTRA_CA_CERTS="+file)
	for _, name := range bundleVariables {
		bundle := string(must(os.ReadFile(env[name])))
		hasSystems := strings.Contains(bundle, string(systemAuthorities()[:1].pem()))
		wasSet := name == "REQUESTS_CA_BUNDLE" || name == "NODE_EXTRA_CA_CERTS"
		if !strings.Contains(bundle, string(own)) || !strings.Contains(bundle, string(s.authority.PEM())) || hasSystems == wasSet {
			t.Errorf("%s has the wrong authorities", name)
		}
	}

	var jks bytes.Buffer
	store := keystore.New()
	must(0, store.SetTrustedCertificateEntry("own", keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X509", Content: der}}))
	must(0, store.Store(&jks, []byte("never given")))
	p12 := must(pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{must(x509.ParseCertificate(der))}, "secret"))
	for kind, content := range map[string][]byte{"JKS": jks.Bytes(), "PKCS #12": p12} {
		s, env := open(t, fmt.Sprintf(`JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=%q -Djavax.net.ssl.trustStorePassword=secret`, writeFile(t, content)))
		properties := javaProperties{}
		properties.parse(env["JAVA_TOOL_OPTIONS"])
		written := must(os.ReadFile(properties["javax.net.ssl.trustStore"]))
		for _, want := range [][]byte{der, decodePEM(s.authority.PEM())[0], systemAuthorities()[0]} {
			if !bytes.Contains(written, want) {
				t.Errorf("with a %s file, Java's trust store lacks an authority", kind)
			}
		}
	}
}

func TestWithoutSettings(t *testing.T) {
	const boto = "[Credentials]\ngs_oauth2_refresh_token = real\naws_access_key_id = kept\n[Boto]\nPROXY_port: 1\nnum_retries = 3\n[OAuth2]\nclient_id = real"
	want := "[Credentials]\naws_access_key_id = kept\n[Boto]\nnum_retries = 3\n[OAuth2]\n"
	if got := withoutSettings(boto, botoReplaced); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestChangesCanBeUndone(t *testing.T) {
	before := []string{"BOTO_CONFIG=/boto", "CLOUDSDK_CORE_REQUEST_REASON=audit " + gateway.KeyPrefix + "key",
		"HOME=/nonexistent", "HTTPS_PROXY=", "JAVA_TOOL_OPTIONS=-Xmx1g", "STORAGE_EMULATOR_HOST=host"}
	s, env := open(t, before...)
	if got := env["CLOUDSDK_CORE_REQUEST_REASON"]; got != "audit" {
		t.Error("within a task, the command's reason is", got)
	}
	if diff := cmp.Diff(before, undoChanges(s.env.list())); diff != "" {
		t.Error(diff)
	}
	env["JAVA_TOOL_OPTIONS"] += " -Xss1m"
	env["GOOGLE_CLOUD_PROJECT"] = "lab2"
	got := undoChanges(formatPairs(env))
	if !slices.Contains(got, "JAVA_TOOL_OPTIONS=-Xmx1g -Xss1m") || !slices.Contains(got, "GOOGLE_CLOUD_PROJECT=lab2") {
		t.Errorf("the program's own changes were lost: %q", got)
	}
}
