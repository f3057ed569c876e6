package config

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// HTTP takes CloudEvents on sluice's listener.
type HTTP struct {
	Path         string `key:"path" default:"/events" doc:"The path that takes events. No other Pipeline may have it."`
	Key          string `key:"key" default:"partitionkey" doc:"The attribute whose value becomes the record's key, such as 'subject'. An event without it has no key."`
	MaxBodyBytes int    `key:"maxBodyBytes" range:"1024..33554432" default:"4194304" doc:"A larger request is refused with status 413."`
}

func (*HTTP) uses() []use                     { return nil }
func (*HTTP) keepsLog() bool                  { return false }
func (*HTTP) eachName(func(key, name string)) {}

var (
	// ownRoutes are the first segments of the paths that sluice serves, or that daprd asks an app for.
	ownRoutes = []string{
		"api", "ui", "metrics", "healthz", "readyz", "connectors", "connector-plugins", "admin", "datastream", "diag", "health", "dapr",
	}
	plainPath     = regexp.MustCompile(`^/[A-Za-z0-9._~/:@-]*$`)
	attributeName = regexp.MustCompile(`^[a-z0-9]+$`)
)

func (h *HTTP) validate(s section) {
	first, _, _ := strings.Cut(strings.TrimPrefix(h.Path, "/"), "/")
	switch {
	// daprd cleans a route before it posts to it, so it could never reach /events/.
	case !plainPath.MatchString(h.Path) || path.Clean(h.Path) != h.Path:
		s.fail("path", "not a plain path; write one like /events or /shop/orders, with no slash at its end")
	case slices.Contains(ownRoutes, first):
		s.fail("path", "/%s is kept for sluice's own routes; choose another, such as /events", first)
	}
	if h.Key = strings.ToLower(h.Key); !attributeName.MatchString(h.Key) {
		s.fail("key", "not the name of an attribute, which has only letters and digits; write one like partitionkey or subject")
	}
}
