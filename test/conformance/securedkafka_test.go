package conformance

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/stack"
)

type identity struct {
	cert            *x509.Certificate
	key             *rsa.PrivateKey
	certPEM, keyPEM string
}

// issue makes a certificate for an IP address, signed by ca; with a nil ca it makes a CA.
func issue(t *testing.T, ca *identity, name, ip string, validFor time.Duration) *identity {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	id := &identity{key: key, cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.ParseIP(ip)},
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(validFor),
		IsCA: ca == nil, BasicConstraintsValid: true,
	}}
	if ca == nil {
		ca = id
	}
	certDER, err := x509.CreateCertificate(rand.Reader, id.cert, ca.cert, key.Public(), ca.key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	id.certPEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))
	id.keyPEM = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	return id
}

func writeFile(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// securedKafka is one broker with ACLs and a listener for each way in, right or wrong.
// alice and anonymous users may do anything, and bob only what an ACL allows.
type securedKafka struct {
	ca      *identity
	address map[string]string // by listener
	admin   *kadm.Client
}

func startSecuredKafka(t *testing.T) *securedKafka {
	classPath, err := stack.ClassPath(t.Context(), "kafka", "test/stack/kafka/pom.xml")
	require.NoError(t, err)
	dir, err := stack.NewDir("secured-kafka")
	require.NoError(t, err)
	t.Cleanup(dir.Remove)
	k := &securedKafka{ca: issue(t, nil, "ca", "127.0.0.1", time.Hour), address: map[string]string{}}
	var listeners, protocols []string
	for name, protocol := range (settings{
		"CONTROLLER": "PLAINTEXT", "PLAIN": "PLAINTEXT", "TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL", "ELSEWHERE": "SSL", "EXPIRED": "SSL",
	}) {
		k.address[name] = stack.FreeAddr()
		listeners, protocols = append(listeners, name+"://"+k.address[name]), append(protocols, name+":"+protocol)
	}
	keystore := func(name, ip string, validFor time.Duration) string {
		id := issue(t, k.ca, name, ip, validFor)
		return writeFile(t, dir.Path, name+".pem", id.keyPEM+id.certPEM)
	}
	const login = "org.apache.kafka.common.security."
	properties := writeFile(t, dir.Path, "server.properties", strings.Join([]string{
		"node.id=1", "process.roles=broker,controller", "log.dirs=" + filepath.Join(dir.Path, "data"),
		"controller.quorum.voters=1@" + k.address["CONTROLLER"], "controller.listener.names=CONTROLLER", "inter.broker.listener.name=PLAIN",
		"listeners=" + strings.Join(listeners, ","), "listener.security.protocol.map=" + strings.Join(protocols, ","),
		"offsets.topic.replication.factor=1", "offsets.topic.num.partitions=1", "group.initial.rebalance.delay.ms=0",
		"transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1", "transaction.state.log.num.partitions=1",
		"log.index.size.max.bytes=1048576", "log.cleaner.dedupe.buffer.size=16777216", "num.network.threads=1",

		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users=User:ANONYMOUS;User:alice;User:CN=alice",
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + keystore("broker", "127.0.0.1", time.Hour),
		"ssl.truststore.type=PEM", "ssl.truststore.location=" + writeFile(t, dir.Path, "ca.pem", k.ca.certPEM),
		"listener.name.mtls.ssl.client.auth=required",
		"listener.name.elsewhere.ssl.keystore.location=" + keystore("elsewhere", "127.0.0.2", time.Hour),
		"listener.name.expired.ssl.keystore.location=" + keystore("expired", "127.0.0.1", -time.Hour),
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"listener.name.sasl.plain.sasl.jaas.config=" + login + `plain.PlainLoginModule required user_alice="alice-secret" user_bob="bob-secret";`,
		"listener.name.sasl.scram-sha-256.sasl.jaas.config=" + login + "scram.ScramLoginModule required;",
		"listener.name.sasl.scram-sha-512.sasl.jaas.config=" + login + "scram.ScramLoginModule required;",
		"listener.name.sasl.oauthbearer.sasl.jaas.config=" + login + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
	}, "\n"))

	java := func(args ...string) stack.Command {
		return stack.Command{Path: "java", LogFile: filepath.Join(dir.Path, "kafka.log"), Args: append([]string{
			"-cp", classPath, "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + dir.Path,
		}, args...)}
	}
	require.NoError(t, stack.Run(t.Context(), java("kafka.tools.StorageTool", "format", "--cluster-id", "c2VjdXJlZC1rYWZrYS0xMg", "--config", properties,
		"--add-scram", "SCRAM-SHA-256=[name=alice,password=alice-256]", "--add-scram", "SCRAM-SHA-512=[name=alice,password=alice-512]")))
	broker, err := stack.StartProcess(java("kafka.Kafka", properties))
	require.NoError(t, err)
	t.Cleanup(broker.Kill)
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address["PLAIN"]))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	k.admin = kadm.NewClient(client)
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	require.NoError(t, broker.WaitUntil(ctx, client.Ping))
	return k
}

func (k *securedKafka) via(listener, authType string, more ...settings) settings {
	return merged(settings{"brokers": k.address[listener], "authType": authType, "caCert": k.ca.certPEM}, merged(more...))
}
