package gateway

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

const (
	// tokenSeconds says when a client should ask again. The token itself lasts as long as its issuer lets it.
	tokenSeconds = 3600
	scope        = "https://www.googleapis.com/auth/cloud-platform"
)

// Identity is who a client is told that it is. Its methods check nobody, so their
// caller must first make sure that the request may have the token.
type Identity struct {
	Project string
	Token   string
}

// Account returns the address under which clients list the identity.
func (id Identity) Account() string { return "candor@" + id.Project + ".invalid" }

// ServeToken answers as an OAuth token endpoint does, whatever the grant.
func (id Identity) ServeToken(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	writeJSON(w, map[string]any{"access_token": id.Token, "token_type": "Bearer", "expires_in": tokenSeconds})
}

// ServeMetadata answers the requests with which clients find their project and their
// credentials on Compute Engine: "/" and the paths under /computeMetadata/v1/.
func (id Identity) ServeMetadata(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Metadata-Flavor", "Google")
	w.Header().Set("Content-Type", "application/text")
	path := strings.Trim(r.URL.Path, "/")
	if path == "" {
		_, _ = io.WriteString(w, "computeMetadata/\n")
		return
	}
	// A web page cannot set these headers, nor can most programs that fetch a URL for someone else.
	if r.Header.Get("Metadata-Flavor") != "Google" && !strings.EqualFold(r.Header.Get("X-Google-Metadata-Request"), "true") {
		http.Error(w, "The request needs the header Metadata-Flavor: Google.", http.StatusForbidden)
		return
	}
	const account = "instance/service-accounts/default"
	key := strings.TrimPrefix(path, "computeMetadata/v1/")
	key = strings.Replace(key, "instance/service-accounts/"+id.Account(), account, 1)
	description := map[string]any{"aliases": []string{"default"}, "email": id.Account(), "scopes": []string{scope}}
	isRecursive := strings.EqualFold(r.URL.Query().Get("recursive"), "true")
	text, hasText := id.metadataText()[key]
	switch {
	case key == account+"/token":
		id.ServeToken(w, r)
	case key == account && isRecursive:
		writeJSON(w, description)
	case key == "instance/service-accounts" && isRecursive:
		writeJSON(w, map[string]any{"default": description, id.Account(): description})
	case hasText:
		_, _ = io.WriteString(w, text)
	default:
		http.NotFound(w, r)
	}
}

func (id Identity) metadataText() map[string]string {
	return map[string]string{
		"instance":                                  "service-accounts/\n",
		"instance/service-accounts":                 "default/\n" + id.Account() + "/\n",
		"instance/service-accounts/default":         "aliases\nemail\nscopes\ntoken\n",
		"instance/service-accounts/default/aliases": "default\n",
		"instance/service-accounts/default/email":   id.Account(),
		"instance/service-accounts/default/scopes":  scope + "\n",
		"project/project-id":                        id.Project,
		// Projects have no numbers here, but gcloud takes an answer of digits as the sign of a metadata server.
		"project/numeric-project-id": "0",
		"universe/universe-domain":   "googleapis.com",
		"universe/universe_domain":   "googleapis.com",
	}
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // Only a client that has gone makes this fail.
}
