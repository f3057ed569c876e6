package javaclient

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/components/kafkaconf"
	"sluice/test/certs"
)

type texts = map[string]string

// translate also has both Component types judge the result, after its way through YAML.
func translate(t *testing.T, given texts) texts {
	t.Helper()
	given = maps.Clone(given)
	given["bootstrap.servers"] = " a:9092, SSL://b:9093 "
	metadata, err := Metadata(given)
	require.NoError(t, err)
	resources, err := config.Parse("", Component("p", kafkaconf.PubSubType, metadata).Text()+Component("s", kafkaconf.StateType, metadata).Text(), "sluice", nil)
	require.NoError(t, err)
	read, err := resources.Component("p").Metadata(t.Context(), nil)
	require.NoError(t, err)
	require.Equal(t, "a:9092,b:9093", read["brokers"])
	delete(read, "brokers")
	return read
}

func TestLogins(t *testing.T) {
	assert.Equal(t, texts{"authType": "none", "clientID": "c"}, translate(t, texts{"client.id": "c", "linger.ms": "5", "ssl.keystore.location": "unused"}))
	assert.Equal(t, texts{"authType": "certificate"}, translate(t, texts{"security.protocol": "ssl ", "ssl.endpoint.identification.algorithm": ""}))
	assert.Equal(t, texts{"authType": "password", "disableTls": "true", "saslMechanism": "SCRAM-SHA-512", "saslUsername": "007", "saslPassword": `a"b; username=x\A`},
		translate(t, texts{"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-512",
			"sasl.jaas.config": `org.apache.kafka.common.security.scram.ScramLoginModule required username = '007' password="a\"b; username=x\\\101";`}))
	assert.Equal(t, texts{"authType": "oidc", "oidcTokenEndpoint": "https://id.example/token", "oidcClientID": "me", "oidcClientSecret": "s", "oidcScopes": "a,b", "oidcExtensions": `{"pool":"7"}`},
		translate(t, texts{"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url": "https://id.example/token",
			"sasl.jaas.config": `Module required clientId=me clientSecret="s" scope="a b" extension_pool="7";`}))
}

func TestRefusalsNameTheKeyAndNoSecret(t *testing.T) {
	for key, given := range map[string]texts{
		"security.protocol":       {"security.protocol": "TLS"},
		"sasl.mechanism":          {"security.protocol": "SASL_SSL", "sasl.jaas.config": `M required username="u" password="hunter2";`},
		"sasl.jaas.config":        {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.jaas.config": `M required password="hunter2";`},
		"ssl.truststore.location": {"security.protocol": "SSL", "ssl.truststore.location": filepath.Join(t.TempDir(), "absent"), "ssl.truststore.password": "hunter2"},
		"ssl.keystore":            {"security.protocol": "SSL", "ssl.keystore.key": "hunter2"},
	} {
		_, err := Metadata(given)
		require.ErrorContains(t, err, key+":")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestEachKindOfStoreGivesTheSamePEM(t *testing.T) {
	file := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "store")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return path
	}
	identity := certs.New(certs.Options{Name: "me"})
	certText, keyText, jks := identity.CertPEM(), identity.KeyPEM(), certs.JKS("changeit", identity, identity, "of the key")

	oneLine := strings.NewReplacer("\n", " ").Replace
	for name, given := range map[string]texts{
		"JKS": {"ssl.truststore.location": file(jks), "ssl.keystore.location": file(jks), "ssl.key.password": "of the key"},
		"PKCS12": {
			"ssl.truststore.location": file(identity.TrustPKCS12("changeit")),
			"ssl.keystore.location":   file(identity.KeyPKCS12("changeit")),
		},
		"PEM files": {"ssl.truststore.location": file([]byte("\ufeff" + strings.ReplaceAll(certText, "\n", "\r\n"))), "ssl.keystore.location": file([]byte(keyText + certText))},
		"PEM text":  {"ssl.truststore.certificates": oneLine(certText), "ssl.keystore.certificate.chain": oneLine(certText), "ssl.keystore.key": oneLine(keyText)},
	} {
		maps.Copy(given, texts{"security.protocol": "SSL", "ssl.truststore.password": "changeit", "ssl.keystore.password": "changeit"})
		assert.Equal(t, texts{"authType": "mtls", "caCert": certText, "clientCert": certText, "clientKey": keyText}, translate(t, given), name)
	}
}

func FuzzJAAS(f *testing.F) {
	f.Add(`p"; user='x' \7`)
	f.Fuzz(func(t *testing.T, password string) {
		jaasOptions(password)
		password = strings.ToValidUTF8(password, "?")
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(password)
		require.Equal(t, texts{"password": password}, jaasOptions(`M required password="`+quoted+`";`))
	})
}
