// Package dashboard serves the operator's page. All that it shows comes from /api/v1.
package dashboard

import (
	"embed"
	"net/http"
	"path"
	"strings"
)

// Path is where the page is.
const Path = "/ui/"

// policy lets the page load only itself, and lets no script turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed assets
var assets embed.FS

// Handler serves the requests under Path.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		http.ServeFileFS(w, r, assets, path.Join("assets", strings.TrimPrefix(r.URL.Path, Path)))
	})
}
