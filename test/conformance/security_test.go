package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/state"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/components/kafkaconf"
	"sluice/components/kafkatxn"
	"sluice/test/certs"
	"sluice/test/stack"
)

// bothComponents are a pubsub and a state store on one set of connection keys.
type bothComponents struct {
	testPubSub
	store             *kafkatxn.Store
	topic, stateTopic string
	group             settings
}

func newBoth(t *testing.T, connection settings) bothComponents {
	host, _ := newHost(t)
	b := bothComponents{store: kafkatxn.NewStore(host), topic: stack.Name(t), stateTopic: stack.Name(t), group: quickGroup(t)}
	b.testPubSub = newPubSub(t, connection, b.group)
	properties := merged(connection, settings{"topic": b.stateTopic, "partitions": "1"})
	require.NoError(t, b.store.Init(t.Context(), state.Metadata{Base: metadata.Base{Properties: properties}}))
	t.Cleanup(func() { b.store.Close() })
	return b
}

func (b bothComponents) save() error {
	return b.store.Set(b.t.Context(), &state.SetRequest{Key: "k", Value: []byte("v")})
}

func (b bothComponents) mustWork() {
	require.NoError(b.t, b.publish(b.topic, "m", nil))
	ctx, cancel := context.WithCancel(b.t.Context())
	defer cancel()
	assert.Equal(b.t, "m", string(next(b.t, b.subscribe(ctx, b.topic, nil)).Data))
	require.NoError(b.t, b.save())
	got, err := b.store.Get(b.t.Context(), &state.GetRequest{Key: "k"})
	require.NoError(b.t, err)
	assert.Equal(b.t, "v", string(got.Data))
}

func (b bothComponents) mustBeRefused(want ...string) {
	for _, err := range []error{b.publish(b.topic, "m", nil), b.save()} {
		for _, text := range want {
			require.ErrorContains(b.t, err, text)
		}
		assert.True(b.t, kafkaconf.NeedsOperator(err), err)
		assert.NotContains(b.t, err.Error(), "hunter2")
	}
}

func password(mechanism, user, password string) settings {
	return settings{"saslMechanism": mechanism, "saslUsername": user, "saslPassword": password}
}

func presenting(id *certs.Identity) settings {
	return settings{"clientCert": id.CertPEM(), "clientKey": id.KeyPEM()}
}

func fileRef(path string) string { return fmt.Sprintf(`{"fileRef":%q}`, path) }

// startTokenEndpoint gives alice's token to a client that has her secret, or that signs with signer.
func startTokenEndpoint(t *testing.T, ca, signer *certs.Identity) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, secret, _ := r.BasicAuth()
		assertion, err := jwt.Parse(r.FormValue("client_assertion"), func(*jwt.Token) (any, error) { return signer.Key.Public(), nil },
			jwt.WithAudience("kafka"), jwt.WithIssuer("shop"), jwt.WithSubject("shop"), jwt.WithExpirationRequired())
		known := user == "shop" && secret == "shop-secret" || err == nil && assertion.Header["kid"] == "key-1"
		w.Header().Set("Content-Type", "application/json")
		if !known || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "read write" {
			w.WriteHeader(http.StatusUnauthorized)
			assert.NoError(t, json.NewEncoder(w).Encode(settings{"error": "invalid_client", "error_description": r.Form.Encode()}))
			return
		}
		// Kafka's built-in validator takes unsigned tokens.
		claims := jwt.MapClaims{"sub": "alice", "iat": time.Now().Unix() - 60, "exp": time.Now().Unix() + 3600}
		token, err := jwt.NewWithClaims(jwt.SigningMethodNone, claims).SignedString(jwt.UnsafeAllowNoneSignatureType)
		assert.NoError(t, err)
		assert.NoError(t, json.NewEncoder(w).Encode(map[string]any{"access_token": token, "expires_in": 3600}))
	}))
	server.TLS = certs.New(certs.Options{Name: "tokens", Issuer: ca}).Serve()
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func TestSecuredKafka(t *testing.T) {
	t.Parallel()
	k := startSecuredKafka(t)
	alice, otherCA := certs.New(certs.Options{Name: "alice", Issuer: k.ca, RSA: true}), certs.New(certs.Options{Name: "other", RSA: true})
	expired := certs.New(certs.Options{Name: "alice", Issuer: k.ca, RSA: true, Expired: true})
	oidc := settings{"oidcTokenEndpoint": startTokenEndpoint(t, k.ca, alice), "oidcClientID": "shop", "oidcScopes": "read,write"}
	run := func(name string, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}

	for name, connection := range map[string]settings{
		"TLS":           k.via("TLS", "certificate"),
		"skipVerify":    k.via("ELSEWHERE", "certificate", settings{"skipVerify": "true"}),
		"mTLS":          k.via("MTLS", "mtls", presenting(alice)),
		"PLAIN":         k.via("SASL", "password", password("", "alice", "alice-secret")),
		"SCRAM-SHA-256": k.via("SASL", "password", password("SHA-256", "alice", "alice-256")),
		"SCRAM-SHA-512": k.via("SASL", "password", password("SCRAM-SHA-512", "alice", "alice-512")),
		"OIDC":          k.via("SASL", "oidc", oidc, settings{"oidcClientSecret": "shop-secret"}),
		"OIDC with a key": k.via("SASL", "oidc_private_key_jwt", oidc, settings{
			"oidcClientAssertionCert": alice.CertPEM(), "oidcClientAssertionKey": alice.KeyPEM(), "oidcAudience": "kafka", "oidcKid": "key-1",
		}),
	} {
		run(name, func(t *testing.T) { newBoth(t, connection).mustWork() })
	}

	for name, c := range map[string]struct {
		connection    settings
		cause, remedy string
	}{
		"wrong CA":                   {k.via("TLS", "certificate", settings{"caCert": otherCA.CertPEM()}), "unknown authority", "caCert"},
		"wrong host name":            {k.via("ELSEWHERE", "certificate"), "not 127.0.0.1", "name the host"},
		"expired certificate":        {k.via("EXPIRED", "certificate"), "expired", "in date"},
		"no client certificate":      {k.via("MTLS", "certificate"), "remote error", "clientCert"},
		"expired client certificate": {k.via("MTLS", "mtls", presenting(expired)), "remote error", "clientCert"},
		"wrong password":             {k.via("SASL", "password", password("PLAIN", "alice", "hunter2")), "SASL_AUTHENTICATION_FAILED", "saslPassword"},
		"wrong OIDC secret":          {k.via("SASL", "oidc", oidc, settings{"oidcClientSecret": "hunter2"}), "invalid_client", "oidcClientID"},
	} {
		run(name, func(t *testing.T) {
			b := newBoth(t, c.connection)
			b.mustBeRefused(c.cause, c.remedy)
			b.subscribe(t.Context(), b.topic, nil)
			b.log.await(t, c.remedy)
		})
	}

	run("rotated password", func(t *testing.T) {
		dir := t.TempDir()
		b := newBoth(t, k.via("SASL", "password", password("SHA-512", "alice", fileRef(writeFile(t, dir, "password", "hunter2\n")))))
		b.mustBeRefused("saslPassword")
		writeFile(t, dir, "password", "alice-512\n")
		b.mustWork()
	})
	run("rotated certificate", func(t *testing.T) {
		dir := t.TempDir()
		b := newBoth(t, k.via("MTLS", "mtls", settings{
			"clientCert": fileRef(writeFile(t, dir, "cert", expired.CertPEM())), "clientKey": fileRef(writeFile(t, dir, "key", expired.KeyPEM())),
		}))
		b.mustBeRefused("clientCert")
		writeFile(t, dir, "cert", alice.CertPEM())
		writeFile(t, dir, "key", alice.KeyPEM())
		b.mustWork()
	})
	run("ACLs", func(t *testing.T) { testMissingACLs(t, k) })
}

// testMissingACLs grants what each error names, until all works.
func testMissingACLs(t *testing.T, k *securedKafka) {
	b := newBoth(t, k.via("SASL", "password", password("PLAIN", "bob", "bob-secret")))
	_, err := k.admin.CreateTopic(t.Context(), 1, 1, nil, b.topic)
	require.NoError(t, err)
	allow := func(acl *kadm.ACLBuilder, operations ...kadm.ACLOperation) {
		results, err := k.admin.CreateACLs(t.Context(), acl.Allow("User:bob").Operations(operations...).ResourcePatternType(kadm.ACLPatternPrefixed))
		require.NoError(t, err)
		require.NoError(t, results[0].Err)
	}
	soon := func(try func() error, want string) {
		require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Contains(c, fmt.Sprint(try()), want) }, patience, 50*time.Millisecond)
	}
	publish := func() error { return b.publish(b.topic, "m", nil) }

	soon(publish, fmt.Sprintf("missing ACL on topic %q", b.topic))
	allow(kadm.NewACLs().Topics(b.topic), kadm.OpWrite)
	soon(publish, "<nil>")

	messages := b.subscribe(t.Context(), b.topic, nil)
	b.log.await(t, `missing ACL on group \"`+b.group["consumerGroup"])
	allow(kadm.NewACLs().Topics(b.topic).Groups(b.group["consumerGroup"]), kadm.OpRead)
	next(t, messages)

	soon(b.save, `missing ACL on topic "`+b.stateTopic)
	allow(kadm.NewACLs().Topics(b.stateTopic), kadm.OpCreate, kadm.OpRead, kadm.OpWrite, kadm.OpDescribeConfigs)
	soon(b.save, `missing ACL on transactional id "sluice.`)
	allow(kadm.NewACLs().TransactionalIDs("sluice."), kadm.OpWrite)
	soon(b.save, "<nil>")
}
