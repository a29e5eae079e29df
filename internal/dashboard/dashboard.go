package dashboard

import (
	"embed"
	"net/http"
	"net/url"
)

// Path is where Handler belongs.
const Path = "/ui/"

//go:embed ui
var files embed.FS

// policy lets the page use its own files and API, and never turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves the files.
func Handler() http.Handler {
	server := http.FileServerFS(files)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		server.ServeHTTP(w, r)
	})
}

// Link returns the address that signs in with token. The token is in the fragment,
// which a browser sends to no server.
func Link(base, token string) string { return base + Path + "#token=" + url.QueryEscape(token) }
