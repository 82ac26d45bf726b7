package servermount

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"net/http"

	"github.com/candor-batch/candor/internal/agent/storageproxy"
)

// Server says how an attempt reaches the server's buckets.
type Server struct {
	Upstream storageproxy.Upstream
	Token    string
}

// relay passes gcsfuse's calls on to the server, with the attempt's token.
type relay struct {
	forwarder *storageproxy.Forwarder
	token     string
	key       string // what gcsfuse shows instead, since any process of the node can reach the relay's port
	folders   folderKeeper
}

func newRelay(server Server) (*relay, error) {
	forwarder, err := storageproxy.NewForwarder(server.Upstream)
	return &relay{forwarder: forwarder, token: server.Token, key: rand.Text()}, err
}

// serveKey answers gcsfuse's request for a token.
func (r *relay) serveKey(w http.ResponseWriter, _ *http.Request) {
	_ = json.NewEncoder(w).Encode(map[string]string{"access_token": r.key, "token_type": "Bearer"}) // gcsfuse reports a failure.
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte("Bearer "+r.key)) != 1 {
		http.Error(w, "This port serves only one task's volume.", http.StatusForbidden)
		return
	}
	r.folders.prepare(request)
	r.forwarder.Forward(finalRefusals{w}, request, r.token)
}

// finalRefusals turns the status 401 into 403. gcsfuse would try again for minutes, but an attempt's token never recovers.
type finalRefusals struct{ http.ResponseWriter }

func (w finalRefusals) WriteHeader(status int) {
	if status == http.StatusUnauthorized {
		status = http.StatusForbidden
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w finalRefusals) Unwrap() http.ResponseWriter { return w.ResponseWriter }
