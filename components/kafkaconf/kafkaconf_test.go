package kafkaconf

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dapr/kit/retry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

type values = map[string]string

func plainWith(more values) values {
	all := values{"brokers": "127.0.0.1:9092", "authType": "none"}
	maps.Copy(all, more)
	return all
}

func fileRef(path string) string { return fmt.Sprintf(`{"fileRef":%q}`, path) }

func TestDefaults(t *testing.T) {
	state, err := ParseState(plainWith(nil))
	require.NoError(t, err)
	state.Connection = Connection{}
	assert.Equal(t, &State{
		Topic: "sluice-state", Partitions: 8, ReplicationFactor: -1, TransactionalIDPrefix: "sluice.", TransactionTimeout: 10 * time.Second,
	}, state)

	pubSub, err := ParsePubSub(plainWith(nil))
	require.NoError(t, err)
	assert.Equal(t, kgo.NoCompression(), pubSub.Compression)
	assert.Zero(t, pubSub.MaxMessageBytes)
	assert.True(t, pubSub.Consumer.RetryEnabled)
	assert.EqualValues(t, -1, pubSub.Consumer.BackOff.MaxRetries)
	assert.Zero(t, pubSub.Consumer.BackOff.MaxElapsedTime, "an exponential back-off must not drop messages unasked")
}

func TestValuesTolerateCaseAndSpaces(t *testing.T) {
	p, err := ParsePubSub(values{
		"BROKERS": " a:1 , [::1]:2,", "authtype": " None ", "compression": "ZSTD ", "InitialOffset": "Oldest", "escapeHeaders": "Yes",
		"sessionTimeout": "20", "consumeRetryInterval": "250", "heartbeatInterval": "1500 MS", "readTimeout": "7s",
		"backOffPolicy": "Exponential", "backOffInitialInterval": "40", "consumerId": "mine", "consumerID": "the-app-id",
		"saslPassword": "",
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"a:1", "[::1]:2"}, p.Brokers)
	assert.Equal(t, kgo.ZstdCompression(), p.Compression)
	assert.True(t, p.EscapeHeaders)
	c := p.Consumer
	assert.True(t, c.FromOldest)
	assert.Equal(t, "mine", c.Group)
	assert.Equal(t, retry.PolicyExponential, c.BackOff.Policy)
	assert.Equal(t,
		[]time.Duration{20 * time.Second, 250 * time.Millisecond, 1500 * time.Millisecond, 40 * time.Millisecond},
		[]time.Duration{c.SessionTimeout, c.RetryInterval, c.HeartbeatInterval, c.BackOff.InitialInterval})

	p.Brokers = []string{"127.0.0.1:1"} // never dialled
	client, err := kgo.NewClient(p.Options()...)
	require.NoError(t, err)
	defer client.Close()
	assert.Equal(t, 7*time.Second, client.OptValue(kgo.RequestTimeoutOverhead))
}

func TestAuthTypeDecidesTLSAndMechanism(t *testing.T) {
	password := func(mechanism string) values {
		return values{"authType": "password", "saslUsername": "u", "saslPassword": "p", "saslMechanism": mechanism}
	}
	for _, c := range []struct {
		given     values
		tls       bool
		mechanism string
	}{
		{values{}, false, ""},
		{values{"authType": "certificate"}, true, ""},
		{values{"authType": "", "authRequired": "false"}, false, ""},
		{values{"authType": "", "authRequired": "true", "saslUsername": "u", "saslPassword": "p", "disableTls": "true"}, false, "PLAIN"},
		{password(""), true, "PLAIN"},
		{password("plaintext"), true, "PLAIN"},
		{password("sha-256"), true, "SCRAM-SHA-256"},
		{password("SCRAM-SHA-512"), true, "SCRAM-SHA-512"},
		{values{"authType": "oidc", "oidcTokenEndpoint": "https://127.0.0.1/t", "oidcClientID": "c", "oidcClientSecret": "s"}, true, "OAUTHBEARER"},
	} {
		s, err := ParseState(plainWith(c.given))
		require.NoError(t, err, c.given)
		mechanism := ""
		if s.login != nil {
			mechanism = s.login.Name()
		}
		assert.Equal(t, c.tls, s.tls != nil, c.given)
		assert.Equal(t, c.mechanism, mechanism, c.given)
	}
}

func TestEachMistakeIsNamedAlone(t *testing.T) {
	for _, c := range []struct {
		componentType string
		given         values
		want          string
	}{
		{PubSubType, values{"brokers": ""}, "brokers: is missing"},
		{PubSubType, values{"brokers": ","}, "brokers: names no broker"},
		{PubSubType, values{"brokers": "a:1,kafka://b:2"}, "brokers: address 2 must be host:port"},
		{PubSubType, values{"brokers": "a:99999"}, "brokers: address 1"},
		{PubSubType, values{"Brokers": "a:1"}, "brokers: is also given as Brokers"},
		{PubSubType, values{"authType": ""}, "authType: is missing"},
		{PubSubType, values{"authType": "kerberos", "saslPassword": "p"}, "authType: must be one of"},
		{PubSubType, values{"authType": "awsiam"}, "authType: awsiam is not supported"},
		{PubSubType, values{"authRequired": "true"}, "authRequired: contradicts"},
		{PubSubType, values{"consumerGrup": "g"}, "consumerGrup: unknown key; did you mean consumerGroup?"},
		{PubSubType, values{"saslPassword": "p"}, "saslPassword: has no effect with authType none"},
		{PubSubType, values{"disableTls": "false"}, "disableTls: is false, but authType none"},
		{PubSubType, values{"authType": "certificate", "disableTls": "true"}, "disableTls: is true"},
		{PubSubType, values{"authType": "certificate", "caCert": "/etc/ca.pem"}, "caCert: holds no PEM"},
		{PubSubType, values{"authType": "mtls", "clientCert": "x"}, "clientKey: is missing"},
		{PubSubType, values{"authType": "mtls", "clientCert": "x", "clientKey": "y"}, "clientCert: must be a PEM"},
		{PubSubType, values{"authType": "password", "saslUsername": "u", "saslPassword": "p", "saslMechanism": "SHA256"}, "saslMechanism: must be one of"},
		{PubSubType, values{"skipVerify": "maybe"}, "skipVerify: must be true or false"},
		{PubSubType, values{"producerRequiredAcks": "local"}, "producerRequiredAcks: must be all"},
		{PubSubType, values{"maxMessageBytes": "1MB"}, "maxMessageBytes: must be a whole number from 512"},
		{PubSubType, values{"backOffMultiplier": "NaN"}, "backOffMultiplier: must be a number"},
		{PubSubType, values{"readTimeout": "1s", "writeTimeout": "2s"}, "writeTimeout: must equal readTimeout"},
		{PubSubType, values{"sessionTimeout": "2s"}, "heartbeatInterval: must be shorter"},
		{PubSubType, values{"excludeHeaderMetaRegex": "("}, "excludeHeaderMetaRegex: must be a regular expression"},
		{PubSubType, values{"allowedtopics": "a"}, "allowedtopics: must be spelled allowedTopics"},
		{PubSubType, values{"clientID": `{"fileRef":7}`}, "clientID: must have the form"},
		{StateType, values{"topic": "a/b"}, "topic: is not valid"},
		{StateType, values{"replicationFactor": "0"}, "replicationFactor: must be at least 1"},
		{StateType, values{"primaryEncryptionKey": ""}, "primaryEncryptionKey: is not supported"},
		{StateType, values{"outboxPublishTopic": "t"}, "outboxPublishTopic: is not supported"},
		{StateType, values{"compression": "zstd"}, "compression: applies only to pubsub.kafka-txn"},
	} {
		mistakes := Check(c.componentType, plainWith(c.given), nil)
		if assert.Len(t, mistakes, 1, c.want) {
			assert.Contains(t, mistakes[0].Error(), c.want)
		}
	}
}

// stockKeys are those of pubsub.kafka in components-contrib 1.18, and those that daprd reads.
var stockKeys = strings.Fields(`brokers clientID version dialTimeout readTimeout writeTimeout metadataTimeout
	clientConnectionTopicMetadataRefreshInterval clientConnectionKeepAliveInterval authType authRequired saslUsername saslPassword
	saslMechanism disableTls skipVerify caCert clientCert clientKey oidcTokenEndpoint oidcClientID oidcClientSecret oidcScopes
	oidcExtensions oidcClientAssertionCert oidcClientAssertionKey oidcResource oidcAudience oidcKid region awsRegion accessKey
	awsAccessKey secretKey awsSecretKey sessionToken awsSessionToken assumeRoleArn awsIamRoleArn sessionName awsStsSessionName
	trustAnchorArn trustProfileArn compression maxMessageBytes producerRequiredAcks producerRetryMax consumerGroup consumerID
	initialOffset consumeRetryEnabled consumeRetryInterval backOffPolicy backOffDuration backOffInitialInterval backOffMaxInterval
	backOffMaxElapsedTime backOffMultiplier backOffRandomizationFactor backOffMaxRetries heartbeatInterval sessionTimeout
	consumerFetchMin consumerFetchDefault channelBufferSize consumerGroupRebalanceStrategy escapeHeaders excludeHeaderMetaRegex
	schemaRegistryURL schemaRegistryAPIKey schemaRegistryAPISecret schemaCachingEnabled schemaLatestVersionCacheTTL useAvroJSON
	allowedTopics protectedTopics publishingScopes subscriptionScopes`)

func TestNoStockKeyIsUnknownAndNoValueIsRepeated(t *testing.T) {
	for _, authType := range []string{"none", "mtls", "password", "oidc", "oidc_private_key_jwt"} {
		all := values{}
		for _, key := range stockKeys {
			all[key] = "hunter2("
		}
		all["authType"] = authType
		_, pubSubErr := ParsePubSub(all)
		_, stateErr := ParseState(all)
		for _, err := range []error{pubSubErr, stateErr} {
			require.ErrorContains(t, err, "version: is not supported")
			assert.ErrorContains(t, err, "dialTimeout: must be", "all mistakes come at once")
			assert.NotContains(t, err.Error(), "unknown key")
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/components.md")
	require.NoError(t, err)
	r := newReader(nil, nil, false)
	readPubSub(r)
	readState(r)
	for _, key := range append(r.declared, stockKeys...) {
		assert.True(t, strings.Contains(string(manual), "`"+key+"`"), key)
	}
}

func TestCheckJudgesNoValueThatItLacks(t *testing.T) {
	absent := fileRef(filepath.Join(t.TempDir(), "absent"))
	given := values{"authType": "mtls", "clientCert": absent}
	assert.Empty(t, Check(StateType, given, []string{"brokers", "clientKey", "partitions"}))
	assert.Empty(t, Check(StateType, values{"brokers": "a:1", "saslPassword": "p"}, []string{"authType"}))
	assert.Equal(t, []Mistake{{"topik", "unknown key; did you mean topic?"}}, Check(StateType, plainWith(nil), []string{"topik"}))

	_, err := ParseState(plainWith(values{"topic": absent}))
	assert.ErrorContains(t, err, "topic: open ")
}

func TestPasswordFileIsReadForEachLogin(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(path, []byte(" first \n"), 0o600))
	s, err := ParseState(plainWith(values{"authType": "password", "saslUsername": "u", "saslPassword": fileRef(path)}))
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%+v %#v", s, s), "first")
	login := func() (string, error) {
		_, hello, err := s.login.Authenticate(t.Context(), "")
		return string(hello), err
	}

	hello, err := login()
	require.NoError(t, err)
	assert.Equal(t, "\x00u\x00 first ", hello)

	require.NoError(t, os.WriteFile(path, []byte("second"), 0o600))
	hello, err = login()
	require.NoError(t, err)
	assert.Equal(t, "\x00u\x00second", hello)

	require.NoError(t, os.WriteFile(path, make([]byte, maxFileBytes+1), 0o600))
	_, err = login()
	assert.ErrorContains(t, err, "is larger than")
	assert.True(t, NeedsOperator(err))
}

func TestExplain(t *testing.T) {
	for cause, want := range map[error]string{
		kerr.TopicAuthorizationFailed:                                                  `missing ACL on topic "orders"`,
		kerr.TransactionalIDAuthorizationFailed:                                        `missing ACL on the transactional id used with topic "orders"`,
		kerr.SaslAuthenticationFailed:                                                  "saslPassword",
		&tls.CertificateVerificationError{Err: io.EOF}:                                 "caCert",
		&net.OpError{Op: "remote error", Err: errors.New("tls: certificate required")}: "clientCert",
	} {
		err := Explain(fmt.Errorf("step: %w", cause), `topic "orders"`)
		assert.ErrorContains(t, err, want)
		assert.ErrorIs(t, err, cause)
		assert.True(t, NeedsOperator(err), err)
		assert.Equal(t, err, Explain(err, "again"))
	}
	for _, err := range []error{nil, io.EOF, kerr.NotLeaderForPartition} {
		assert.Equal(t, err, Explain(err, `topic "orders"`))
		assert.False(t, NeedsOperator(err))
	}
}

// Whatever passes must also be a configuration that the client takes.
func FuzzParsePubSub(f *testing.F) {
	for i := range stockKeys {
		f.Add(uint8(i), "1")
	}
	f.Fuzz(func(t *testing.T, key uint8, value string) {
		given := plainWith(values{stockKeys[int(key)%len(stockKeys)]: value})
		if Check(PubSubType, given, nil) != nil || strings.Contains(value, "{") { // a fileRef would open any file
			return
		}
		p, err := ParsePubSub(given)
		require.NoError(t, err)
		require.NoError(t, kgo.ValidateOpts(p.Options()...))
	})
}
