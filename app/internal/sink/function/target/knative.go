package target

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/record"
)

// This file reads what a Knative SinkBinding gives a container.

// knativeToken is there if the sink has an OIDC audience.
var knativeToken = "/oidc/token"

// KnativeSink gives K_SINK, and the header of its token if there is one.
func KnativeSink() (url string, headers map[string]string, err error) {
	if url = os.Getenv("K_SINK"); url == "" {
		return "", nil, errors.New("sink.function has no url or appId, and K_SINK is not set; give one of them, or run sluice under a Knative SinkBinding")
	}
	token, err := os.ReadFile(knativeToken)
	if errors.Is(err, fs.ErrNotExist) {
		return url, nil, nil
	}
	return url, map[string]string{"Authorization": "Bearer " + string(token)}, err
}

// KnativeOverrides gives the extensions of K_CE_OVERRIDES.
func KnativeOverrides() (overrides []record.Header, err error) {
	text := strings.TrimSpace(os.Getenv("K_CE_OVERRIDES"))
	if text == "" {
		return nil, nil
	}
	var parsed struct{ Extensions map[string]string }
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		return nil, fmt.Errorf(`K_CE_OVERRIDES: %w; write it like {"extensions": {"name": "value"}}`, err)
	}
	for _, name := range slices.Sorted(maps.Keys(parsed.Extensions)) {
		// Knative takes capitals, which its SDK then lowers.
		overrides = append(overrides, record.Header{Key: []byte(strings.ToLower(name)), Value: []byte(parsed.Extensions[name])})
	}
	if err := (cloudevent.Options{Overrides: overrides}).Validate(); err != nil {
		return nil, fmt.Errorf("K_CE_OVERRIDES: %w", err)
	}
	return overrides, nil
}

// TrustKnative adds the authorities of K_CA_CERTS to those that a configuration, which may be nil, trusts.
func TrustKnative(settings *tls.Config) (_ *tls.Config, err error) {
	certificates := os.Getenv("K_CA_CERTS")
	if strings.TrimSpace(certificates) == "" {
		return settings, nil
	}
	if settings == nil {
		settings = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if settings.RootCAs == nil {
		if settings.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
	}
	if !settings.RootCAs.AppendCertsFromPEM([]byte(certificates)) {
		return nil, errors.New("K_CA_CERTS holds no certificate; give it PEM text, not a path")
	}
	return settings, nil
}
