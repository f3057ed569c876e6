package api

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sluice/components/suggest"
)

// handleOwn adds a route of openapi.yaml. It refuses other query parameters than the given ones,
// as a mistyped partition would otherwise mean all of them.
func (s *Server) handleOwn(method, path string, handler http.HandlerFunc, parameters ...string) {
	s.routes.HandleFunc(method+" "+prefix+path, func(w http.ResponseWriter, r *http.Request) {
		if mistake := checkQuery(r.URL.RawQuery, parameters); mistake != nil {
			mistake.write(w)
			return
		}
		handler(w, r)
	})
}

func checkQuery(text string, known []string) *failure {
	query, err := url.ParseQuery(text)
	if err != nil {
		return &failure{http.StatusBadRequest, fmt.Sprintf("the query cannot be read: %.100v; percent-encode its values", err)}
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if slices.Contains(known, name) {
			continue
		}
		remedy := "this route takes none"
		if meant := suggest.Meant(name, known); meant != "" {
			remedy = fmt.Sprintf("did you mean %q?", meant)
		} else if len(known) > 0 {
			remedy = "this route takes " + strings.Join(known, ", ")
		}
		return &failure{http.StatusBadRequest, fmt.Sprintf("there is no query parameter %.40q; %s", name, remedy)}
	}
	return nil
}
