package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

var (
	noToken = &failure{http.StatusForbidden, "sluice listens beyond loopback and has no token, so it serves only health and metrics; " +
		"start it with SLUICE_TOKEN or --token-file, or open only the HTTP sources with --open-ingress"}
	wrongToken = &failure{http.StatusUnauthorized, "the token is missing or wrong; give a command SLUICE_TOKEN or --token-file, " +
		"and otherwise send it as a bearer token or a basic password"}
	foreignHost = &failure{http.StatusForbidden, "the Host header is not a name of this sluice; use localhost or an IP address, or start sluice with --allow-host NAME"}
	foreignPage = &failure{http.StatusForbidden, "a page of another site may not use sluice"}
)

// secret is the hashes of some tokens, so that a comparison does not show even their length.
type secret [][sha256.Size]byte

func newSecret(tokens ...string) (s secret) {
	for _, token := range tokens {
		if token != "" {
			s = append(s, sha256.Sum256([]byte(token)))
		}
	}
	return s
}

func (s secret) has(token string) bool {
	if token == "" {
		return false
	}
	sum := sha256.Sum256([]byte(token))
	return slices.ContainsFunc(s, func(own [sha256.Size]byte) bool { return subtle.ConstantTimeCompare(own[:], sum[:]) == 1 })
}

func (s secret) isIn(r *http.Request) bool {
	if s.has(r.Header.Get("Dapr-Api-Token")) {
		return true
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.has(strings.TrimSpace(token))
	}
	_, password, _ := r.BasicAuth()
	return s.has(password)
}

// guard decides who may ask. Its methods give nil to admit.
type guard struct {
	loopback, openIngress bool
	// token is the admin's alone. admin opens the API, and sender the HTTP sources.
	token, admin, sender secret
	hosts                []string
	origins              http.CrossOriginProtection
}

func newGuard(options Options, address net.Addr) *guard {
	bound, _ := netip.ParseAddrPort(address.String())
	g := &guard{
		loopback: bound.Addr().IsLoopback(), openIngress: options.OpenIngress,
		token: newSecret(options.Token), sender: newSecret(options.Token, options.AppToken),
	}
	// daprd adds its token to a call from any app, so that must not outrank a token of sluice's own.
	if g.admin = g.token; g.token == nil {
		g.admin = g.sender
	}
	for _, host := range slices.Concat(options.Hosts, []string{"localhost", options.Address}) {
		g.hosts = append(g.hosts, hostName(host))
	}
	return g
}

// admit takes any Host with a token, which a page that has rebound its name does not have.
func (g *guard) admit(r *http.Request, needed secret) *failure {
	switch {
	case g.isCrossSite(r):
		return foreignPage
	case needed.isIn(r):
		return nil
	case g.loopback && !g.knows(r.Host) && needed == nil:
		return foreignHost
	case needed != nil:
		return wrongToken
	case !g.loopback:
		return noToken
	}
	return nil
}

// admitPublic takes any Host beyond loopback, where probes and scrapers use names of their own.
func (g *guard) admitPublic(r *http.Request) *failure {
	if g.loopback && !g.knows(r.Host) && !g.sender.isIn(r) {
		return foreignHost
	}
	return nil
}

func (g *guard) admitEvent(r *http.Request) *failure {
	switch {
	case !g.openIngress:
		return g.admit(r, g.sender)
	case g.isCrossSite(r):
		return foreignPage
	// A browser sends Origin with every POST, and a broker never does.
	case r.Header.Get("Origin") != "" && !g.knows(r.Host):
		return foreignHost
	}
	return nil
}

// isCrossSite holds reads to the rule for writes, as they make sluice read its brokers. A link may still be followed.
func (g *guard) isCrossSite(r *http.Request) bool {
	if r.Method == http.MethodPost || r.Header.Get("Sec-Fetch-Mode") == "navigate" && !strings.HasPrefix(r.URL.Path, prefix) {
		return g.origins.Check(r) != nil
	}
	asWrite := *r
	asWrite.Method = http.MethodPost
	return g.origins.Check(&asWrite) != nil
}

// knows takes any IP address, as only a name can be rebound.
func (g *guard) knows(host string) bool {
	name := hostName(host)
	if slices.Contains(g.hosts, name) {
		return true
	}
	_, err := netip.ParseAddr(name)
	return err == nil
}

func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: strings.TrimSpace(hostPort)}).Hostname(), "."))
}
