package connect

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// Masked stands for a secret that the caller may not see.
const Masked = "********"

var (
	secretKey = regexp.MustCompile(`(?i)password|secret|token|jaas|user\.info|credentials$|keystore\.key$|^db\.authentication$`)
	// addressKey matches all that decides where a secret is sent, and how.
	addressKey = regexp.MustCompile(`(?i)host$|port$|servers$|url$|uri$|\.tls\.|ssl|^connector\.class$`)
	// credentialsInURL matches user:password@ after a scheme, even if the password has a slash.
	credentialsInURL = regexp.MustCompile(`://[^/]*(:.*)?@`)
)

func (w *Worker) isSecret(key, value string) bool {
	return value != "" && !w.Providers.IsReference(value) && (secretKey.MatchString(key) || credentialsInURL.MatchString(value))
}

// Mask hides literal secrets. References stay, since they hold none.
func (w *Worker) Mask(config Config) Config {
	masked := maps.Clone(config)
	for key, value := range config {
		if w.isSecret(key, value) {
			masked[key] = Masked
		}
	}
	return masked
}

// Unmask puts the stored secrets in place of masked values. It refuses if the addresses have
// changed, or a caller who may not see a secret could have it sent to a server of their own.
func (w *Worker) Unmask(sent, stored Config) (Config, error) {
	config := maps.Clone(sent)
	var kept []string
	for _, key := range slices.Sorted(maps.Keys(sent)) {
		if sent[key] != Masked {
			continue
		}
		if !w.isSecret(key, stored[key]) {
			return nil, invalid("Invalid value for configuration %s: it is masked, and there is no stored secret to keep; send the secret itself", key)
		}
		config[key], kept = stored[key], append(kept, key)
	}
	for _, side := range []Config{config, stored} {
		for key := range side {
			if len(kept) > 0 && addressKey.MatchString(key) && config[key] != stored[key] {
				return nil, invalid("Invalid value for configuration %s: a stored secret is kept only while %s is unchanged; send the secret itself", kept[0], key)
			}
		}
	}
	return config, nil
}

func invalid(format string, args ...any) error {
	return &InvalidError{[]string{fmt.Sprintf(format, args...)}}
}
