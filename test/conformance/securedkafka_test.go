package conformance

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/certs"
	"sluice/test/stack"
)

func writeFile(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// securedKafka is one broker with ACLs and a listener for each way in, right or wrong.
// alice and anonymous users may do anything, and bob only what an ACL allows.
type securedKafka struct {
	ca      *certs.Identity
	address map[string]string // by listener
	admin   *kadm.Client
}

func startSecuredKafka(t *testing.T) *securedKafka {
	classPath, err := stack.ClassPath(t.Context(), "kafka", "test/stack/kafka/pom.xml")
	require.NoError(t, err)
	dir, err := stack.NewDir("secured-kafka")
	require.NoError(t, err)
	t.Cleanup(dir.Remove)
	k := &securedKafka{ca: certs.New(certs.Options{Name: "ca", RSA: true}), address: map[string]string{}}
	var listeners, protocols []string
	for name, protocol := range (settings{
		"CONTROLLER": "PLAINTEXT", "PLAIN": "PLAINTEXT", "TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL", "ELSEWHERE": "SSL", "EXPIRED": "SSL",
	}) {
		k.address[name] = stack.FreeAddr()
		listeners, protocols = append(listeners, name+"://"+k.address[name]), append(protocols, name+":"+protocol)
	}
	keystore := func(options certs.Options) string {
		options.Issuer, options.RSA = k.ca, true
		id := certs.New(options)
		return writeFile(t, dir.Path, options.Name+".pem", id.KeyPEM()+id.CertPEM())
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
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + keystore(certs.Options{Name: "broker"}),
		"ssl.truststore.type=PEM", "ssl.truststore.location=" + writeFile(t, dir.Path, "ca.pem", k.ca.CertPEM()),
		"listener.name.mtls.ssl.client.auth=required",
		"listener.name.elsewhere.ssl.keystore.location=" + keystore(certs.Options{Name: "elsewhere", IP: "127.0.0.2"}),
		"listener.name.expired.ssl.keystore.location=" + keystore(certs.Options{Name: "expired", Expired: true}),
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
	return merged(settings{"brokers": k.address[listener], "authType": authType, "caCert": k.ca.CertPEM()}, merged(more...))
}
