package kafkaconf

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// DefaultLatestTTL is Dapr's default for schemaLatestVersionCacheTTL.
const DefaultLatestTTL = 5 * time.Minute

const registryURL = "schemaRegistryURL"

// registryKeys have no effect without registryURL.
var registryKeys = []string{
	"schemaRegistryAPIKey", "schemaRegistryAPISecret", "schemaRegistryCACert", "schemaRegistryClientCert", "schemaRegistryClientKey",
}

// Registry is a schema registry's address and login.
type Registry struct {
	URLs []string
	// LatestTTL is how long a subject's latest version may be remembered.
	LatestTTL time.Duration

	username, password secret
	tls                tlsSettings
}

// ParseRegistry reads only the registry's keys, so it suits Dapr's pubsub.kafka too. It gives nil if there are none.
func ParseRegistry(values map[string]string) (*Registry, error) {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(key, _ string) bool { return !strings.HasPrefix(strings.ToLower(key), "schema") })
	r := newReader(values, nil, true)
	return settle("a Kafka pubsub", readRegistry(r), r)
}

func readRegistry(r *reader) *Registry {
	registry := &Registry{
		URLs:      r.list(registryURL, ""),
		LatestTTL: r.duration("schemaLatestVersionCacheTTL", time.Second, DefaultLatestTTL, 0, 365*24*time.Hour),
		username:  r.secret("schemaRegistryAPIKey"),
		password:  r.secret("schemaRegistryAPISecret"),
		tls: tlsSettings{
			ca: r.secret("schemaRegistryCACert"), cert: r.secret("schemaRegistryClientCert"), key: r.secret("schemaRegistryClientKey"),
		},
	}
	if !r.flag("schemaCachingEnabled", true) {
		registry.LatestTTL = 0
	}
	if !r.given(registryURL) {
		r.unused("without "+registryURL, registryKeys...)
		return nil
	}
	for i, address := range registry.URLs {
		if !IsRegistryURL(address) {
			r.fail(registryURL, "address %d must be like https://registry:8081; a login goes in schemaRegistryAPIKey and schemaRegistryAPISecret", i+1)
		}
	}
	for _, pair := range [][]string{{"schemaRegistryAPIKey", "schemaRegistryAPISecret"}, {"schemaRegistryClientCert", "schemaRegistryClientKey"}} {
		if r.given(pair[0]) || r.given(pair[1]) {
			r.require(pair[0]+" and "+pair[1]+" go together", pair...)
		}
	}
	if err := registry.tls.addRoots(x509.NewCertPool()); err != nil {
		r.fail("schemaRegistryCACert", "%v", errNoCertificate)
	}
	if _, err := registry.tls.identity(); err != nil {
		r.fail("schemaRegistryClientCert", "must be a PEM certificate, and schemaRegistryClientKey its unencrypted PEM private key")
	}
	return registry
}

// IsRegistryURL refuses an address with a login in it, which errors would show.
func IsRegistryURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && u.User == nil && (u.Scheme == "http" || u.Scheme == "https")
}

// Authorize adds the login to a request.
func (r *Registry) Authorize(request *http.Request) error {
	if r.username == nil || r.password == nil {
		return nil
	}
	username, usernameErr := r.username()
	password, passwordErr := r.password()
	request.SetBasicAuth(strings.TrimSpace(username), password)
	return errors.Join(usernameErr, passwordErr)
}

// TLS builds the configuration for one connection.
func (r *Registry) TLS(context.Context) (*tls.Config, error) {
	config, err := r.tls.load()
	if err != nil {
		return nil, fmt.Errorf("the schema registry's %w", err)
	}
	return config, nil
}
