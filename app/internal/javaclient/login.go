package javaclient

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
)

func (p properties) addLogin(metadata map[string]string) error {
	mechanism := strings.ToUpper(p.get("sasl.mechanism"))
	options := jaasOptions(p.get("sasl.jaas.config"))
	switch mechanism {
	case "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512":
		if options["username"] == "" || options["password"] == "" {
			return errors.New(`sasl.jaas.config: must hold username="..." and password="..."; a JAAS file is not read`)
		}
		if strings.EqualFold(options["tokenauth"], "true") {
			return errors.New("sasl.jaas.config: delegation tokens are not supported; use a SCRAM user")
		}
		metadata["authType"], metadata["saslMechanism"] = "password", mechanism
		metadata["saslUsername"], metadata["saslPassword"] = options["username"], options["password"]
		return nil
	case "OAUTHBEARER":
		return p.addOAuth(metadata, options)
	}
	return errors.New("sasl.mechanism: must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER; Kerberos, Java's default, and AWS IAM are not supported")
}

func (p properties) addOAuth(metadata, options map[string]string) error {
	const prefix = "sasl.oauthbearer."
	metadata["authType"], metadata["oidcTokenEndpoint"] = "oidc", p.get(prefix+"token.endpoint.url")
	metadata["oidcClientID"] = cmp.Or(p.get(prefix+"client.credentials.client.id"), options["clientId"])
	metadata["oidcClientSecret"] = cmp.Or(p.get(prefix+"client.credentials.client.secret"), options["clientSecret"])
	metadata["oidcScopes"] = strings.Join(strings.Fields(cmp.Or(p.get(prefix+"scope"), options["scope"])), ",")
	if metadata["oidcTokenEndpoint"] == "" || metadata["oidcClientID"] == "" || metadata["oidcClientSecret"] == "" {
		return errors.New("sasl.mechanism: OAUTHBEARER needs " + prefix + "token.endpoint.url, and clientId and clientSecret in sasl.jaas.config")
	}
	extensions := map[string]string{}
	for key, value := range options {
		if name, found := strings.CutPrefix(key, "extension_"); found {
			extensions[name] = value
		}
	}
	if len(extensions) == 0 {
		return nil
	}
	text, err := json.Marshal(extensions)
	metadata["oidcExtensions"] = string(text)
	return err
}

var (
	jaasOption = regexp.MustCompile(`([\w$.-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+)`)
	jaasEscape = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)
)

// jaasOptions reads the options of a login module, with the quoting of Java's StreamTokenizer.
func jaasOptions(config string) map[string]string {
	options := map[string]string{}
	for _, match := range jaasOption.FindAllStringSubmatch(config, -1) {
		value := match[2]
		if value[0] == '"' || value[0] == '\'' {
			value = jaasEscape.ReplaceAllStringFunc(value[1:len(value)-1], unescape)
		}
		options[match[1]] = value
	}
	return options
}

func unescape(escape string) string {
	if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}
