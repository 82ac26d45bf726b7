package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
)

//go:embed assets/index.html assets/*.js assets/*.css assets/*.svg
var assets embed.FS

// policy allows the console's own files, and no way to turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

var contentTypes = map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}

// edition is a hash of all files. It is part of their paths, so that browsers keep them for good.
var edition = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(assets, "assets/*") // the pattern is valid
	for _, name := range names {
		content, _ := assets.ReadFile(name) // it has just been listed
		hash.Write(content)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:6])
})

var index = sync.OnceValue(func() *template.Template { return template.Must(template.ParseFS(assets, "assets/index.html")) })

// preloaded are the modules of the list and of a job. Left to their imports, they would take five round trips.
var preloaded = strings.Fields("api dialogs dom format live presses widgets actions bulk filters jobs explanation fixes grid job spec timeline update")

func isPageOrFile(urlPath string) bool {
	return urlPath == "/" || strings.HasPrefix(urlPath, "/console/")
}

func setHeaders(r *rest.Request, contentType, caching string) {
	header := r.Writer.Header()
	header.Set("Content-Type", contentType)
	header.Set("Cache-Control", caching)
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
}

func serveIndex(r *rest.Request) (any, error) {
	setHeaders(r, "text/html; charset=utf-8", "no-cache")
	return rest.Written{}, index().Execute(r.Writer, map[string]any{"Folder": "/console/" + edition(), "Modules": preloaded})
}

func serveFile(r *rest.Request) (any, error) {
	name := r.Path("file")
	content, err := assets.ReadFile("assets/" + name)
	contentType := contentTypes[path.Ext(name)]
	if err != nil || contentType == "" {
		return nil, model.NotFound.Errorf("the console has no file %q", name)
	}
	caching := "max-age=31536000, immutable"
	if r.Path("edition") != edition() { // the page came from a server of another version
		caching = "no-store"
	}
	setHeaders(r, contentType, caching)
	_, _ = r.Writer.Write(content) // it fails only if the browser has gone
	return rest.Written{}, nil
}
