package connect

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
)

// echo stands for Candor. It answers each request with that request's own text.
type echo struct{}

func (echo) RoundTrip(r *http.Request) (*http.Response, error) {
	r.RequestURI = "" // Like a transport, the dump then goes by the URL.
	text, err := httputil.DumpRequest(r, true)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("candor got " + string(text)))}, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// open returns a session for a user with the given variables, and the variables of her command.
func open(t *testing.T, environ ...string) (*session, map[string]string) {
	t.Helper()
	return openFor(t, []string{"true"}, environ...)
}

func openFor(t *testing.T, command []string, environ ...string) (*session, map[string]string) {
	t.Helper()
	s, err := openSession(Server{Project: "lab", REST: echo{}, GRPC: echo{}}, t.TempDir(), command, append([]string{"HOME=" + t.TempDir()}, environ...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.close)
	return s, parsePairs(s.env.list())
}

// ask sends a request through a proxy, and returns the status and the body, or else the error.
func ask(env map[string]string, via *proxy, request *http.Request) string {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(env["SSL_CERT_FILE"])))
	transport := &http.Transport{Proxy: http.ProxyURL(must(url.Parse(via.url()))), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return response.Status + " " + string(must(io.ReadAll(response.Body)))
}

func get(address string) *http.Request { return must(http.NewRequest(http.MethodGet, address, nil)) }

func expect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// usersProxy stands for a proxy that the user had. It refuses everything, and tells what it was asked.
func usersProxy(t *testing.T) (address string, asked chan string) {
	asked = make(chan string, 16)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		w.WriteHeader(http.StatusTeapot)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), asked
}

func TestWhoAnswersEachRequest(t *testing.T) {
	address, asked := usersProxy(t)
	s, env := open(t, "https_proxy=http://a:b@"+address, "HTTP_PROXY="+address)
	const candor, token = "candor got", `"access_token":"candor-connect-`
	for target, want := range map[string]string{
		"https://batch.googleapis.com/v1/projects":         candor,
		"https://LOGGING.googleapis.com:443/v2/entries":    candor,
		"https://storage.googleapis.com/b/a%2F..//b?x=1;y": "GET /b/a%2F..//b?x=1;y ",
		"https://www.googleapis.com/upload/storage/v1/b":   candor,
		"https://oauth2.googleapis.com/token":              token,
		"https://www.googleapis.com/oauth2/v4/token":       token,
	} {
		expect(t, ask(env, s.general, get(target)), want)
	}
	for target, want := range map[string]string{
		"https://www.googleapis.com/drive/v3/files": "CONNECT www.googleapis.com:443 Basic YTpi",
		"https://oauth2.googleapis.com/revoke":      "CONNECT oauth2.googleapis.com:443 Basic YTpi",
		"https://bigquery.googleapis.com/":          "CONNECT bigquery.googleapis.com:443 Basic YTpi",
		"https://storage.googleapis.com:8443/":      "CONNECT storage.googleapis.com:8443 Basic YTpi",
		"http://example.test/page":                  "GET http://example.test/page ",
	} {
		expect(t, ask(env, s.general, get(target)), "teapot")
		if got := <-asked; got != want {
			t.Errorf("for %s, the user's proxy got %q, want %q", target, got, want)
		}
	}
}

func TestJavaAndGRPCKeepTheirOwnProxies(t *testing.T) {
	forGRPC, askedByGRPC := usersProxy(t)
	forJava, askedByJava := usersProxy(t)
	host, port, _ := net.SplitHostPort(forJava)
	s, env := open(t, "grpc_proxy=http://"+forGRPC, "JAVA_TOOL_OPTIONS=-Dhttps.proxyHost="+host+" -Dhttps.proxyPort="+port)
	expect(t, env["grpc_proxy"], s.proxies[1].url())
	expect(t, ask(env, s.proxies[1], get("https://grpc.test")), "teapot")
	expect(t, <-askedByGRPC, "grpc.test:443")
	expect(t, env["JAVA_TOOL_OPTIONS"], fmt.Sprint("proxyPort=", s.proxies[2].address.Port))
	expect(t, ask(env, s.proxies[2], get("https://java.test")), "teapot")
	expect(t, <-askedByJava, "java.test:443")
}

func TestATunnelCarriesEarlyBytesAndHalfCloses(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		conn := must(listener.Accept())
		defer conn.Close()
		fmt.Fprintf(conn, "got %s", must(io.ReadAll(conn)))
	}()
	// One session's proxy stands for the user's in another.
	outer, _ := open(t)
	inner, _ := open(t)
	chained := must(inner.openProxy(func(*url.URL) (*url.URL, error) { return url.Parse(outer.general.url()) }))
	conn := must(net.DialTCP("tcp", nil, chained.address))
	defer conn.Close()
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.0\r\n\r\nearly", listener.Addr())
	reader := bufio.NewReader(conn)
	expect(t, must(reader.ReadString('\n')), "200")
	fmt.Fprint(conn, " and late")
	must(0, conn.CloseWrite())
	expect(t, string(must(io.ReadAll(reader))), "got early and late")
}

func TestGoogleCredentialsDoNotReachCandor(t *testing.T) {
	s, env := open(t)
	const batch = "--b\r\n\r\nGET /storage/v1/b/x HTTP/1.1\r\nauthorization: Bearer REAL\r\nAccept: */*\r\n\r\n--b--"
	request := must(http.NewRequest(http.MethodPost, "https://storage.googleapis.com/batch/storage/v1?key=REAL&alt=json&access_token=REAL", strings.NewReader(batch)))
	request.Header.Set("Authorization", "Bearer REAL")
	request.Header.Set("X-Goog-Api-Key", "REAL")
	got := ask(env, s.general, request)
	expect(t, got, "/batch/storage/v1?alt=json ", `Forwarded: proto=https;host="storage.googleapis.com"`, "HTTP/1.1\r\nX-Withheld: --------------\r\nAccept")
	if strings.Contains(got, "REAL") {
		t.Error("a credential was passed on:", got)
	}
}

func TestTheDirectAddressNeedsTheStandInToken(t *testing.T) {
	_, env := open(t)
	for token, want := range map[string]int{"": 401, "other": 401, string(must(os.ReadFile(env["CLOUDSDK_AUTH_ACCESS_TOKEN_FILE"]))): 200} {
		request := get(env["CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE"] + "b")
		request.Header.Set("Authorization", "Bearer "+token)
		response := must(http.DefaultClient.Do(request))
		_ = response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("the token %q got %s, want %d", token, response.Status, want)
		}
	}
}
