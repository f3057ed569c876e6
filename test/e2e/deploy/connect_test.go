package deploy

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/test/harness"
	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
)

// checkConnections gives each finding as "result: detail", by "pipeline: subject".
func checkConnections(t *testing.T, run func(args ...string) (string, error)) map[string]string {
	out, err := run("check", "--connect", "--timeout", "1m", "-o", "json")
	var report struct {
		OK        bool
		Pipelines []struct {
			Name   string
			Checks []struct{ Subject, Result, Detail string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(out), &report), "%v", err)
	require.Equal(t, report.OK, err == nil, "%v", err)
	require.NotContains(t, out, "hunter2")
	findings := map[string]string{}
	for _, p := range report.Pipelines {
		for _, c := range p.Checks {
			findings[p.Name+": "+c.Subject] = c.Result + ": " + c.Detail
		}
	}
	return findings
}

func TestCheckConnectNamesEachFaultAndWritesNothing(t *testing.T) {
	t.Parallel()
	kafka := kafkatest.Start(t, stack.KafkaOptions{Properties: map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found": "true",
	}})
	admin := kafka.Admin
	stream, _ := newStream(t)
	rabbit, dir := stack.SharedRabbitMQ(t).StreamAddr(), t.TempDir()
	run := func(args ...string) (string, error) { return runIn(t.Context(), dir, nil, sluiceBinary(t), args...) }

	_, err := run("init", "--name", "p", "--rabbitmq", rabbit, "--stream", stream, "--brokers", kafka.Brokers())
	require.NoError(t, err)
	require.Equal(t, map[string]string{
		"p: source": "ok: partitions found: 1", "p: component offsets": "ok: connected", "p: component kafka": "ok: connected",
		"p: transactional ids sluice.sluice-state:*": "ok: may be used", "p: topic " + stream: "ok: will be created",
		"p: topic sluice-state": "ok: will be created", "p: topic sluice-state.guard": "ok: will be created",
	}, checkConnections(t, run))

	existing := []string{"input", "readonly", "aging"}
	_, err = admin.CreateTopics(t.Context(), 1, 1, nil, existing...)
	require.NoError(t, err)
	// Once a resource has an ACL, all that none allows is refused, to the broker itself too.
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Topics("input", "readonly", "uncreatable").Groups("sluice.copy").ResourcePatternType(kadm.ACLPatternLiteral),
		kadm.NewACLs().TransactionalIDs("sluice.aging").ResourcePatternType(kadm.ACLPatternPrefixed),
		kadm.NewACLs().Clusters().ResourcePatternType(kadm.ACLPatternLiteral),
	} {
		_, err := admin.CreateACLs(t.Context(), acls.Allow("User:ANONYMOUS").AllowHosts("*").Operations(kadm.OpDescribe, kadm.OpAlter, kadm.OpClusterAction))
		require.NoError(t, err)
	}
	good := fmt.Sprintf("{rabbitmq: {addresses: [%q], streams: [%s]", rabbit, stream)
	pipeline := func(name, source, sink, state string) string {
		return fmt.Sprintf("---\n{apiVersion: sluice/v1, kind: Pipeline, metadata: {name: %s}, spec: {source: %s}}, sink: {pubsub: {%s}}, state: {component: %s}}}\n", name, source, sink, state)
	}
	writeFile(t, filepath.Join(dir, "components", "faults.yaml"), replica.KafkaComponent("aging", "state.kafka-txn", kafka.Brokers(), "name: topic, value: aging")+
		replica.KafkaComponent("down", "pubsub.kafka-txn", stack.FreeAddr())+
		replica.KafkaComponent("far", "pubsub.kafka-txn", stack.SharedKafka(t).Brokers())+
		pipeline("login", good+", password: hunter2", "component: kafka, topic: readonly", "aging")+
		pipeline("stream", fmt.Sprintf("{rabbitmq: {addresses: [%q], streams: [%s.absent]", rabbit, stream), "component: kafka, topic: uncreatable", "offsets")+
		pipeline("tls", good+", tls: true", "component: down, topic: t", "offsets")+
		pipeline("far", good, "component: far, topic: t", "offsets")+
		pipeline("wide", good, "component: kafka, topic: wide, createTopic: {replicationFactor: 3}", "offsets")+
		pipeline("copy", "{kafka: {component: kafka, topics: [input, absent]", "component: kafka, topic: manual, createTopic: false", "offsets"))
	// The broker applies ACLs in order, a moment after it has answered.
	harness.Eventually(t, func(c *assert.CollectT) {
		described, err := admin.DescribeACLs(t.Context(), kadm.NewACLs().Clusters().ResourcePatternType(kadm.ACLPatternLiteral).Allow().AllowHosts().Operations())
		require.NoError(c, err)
		require.Len(c, described[0].Described, 3)
	})
	findings := checkConnections(t, run)
	for subject, want := range map[string]string{
		"login: source":                           "password",
		"login: topic aging":                      "set it to compact",
		"login: transactional ids sluice.aging:*": "allow the user of Component aging Write",
		"login: topic readonly":                   `allow the user of Component aging Write on topic "readonly"`,
		"stream: source":                          "absent.*create it",
		"stream: topic uncreatable":               "(?s)Component offsets Write.*Component kafka Create",
		"tls: source":                             "TLS|tls",
		"tls: component down":                     "refused.*check that Kafka runs",
		"far: component far":                      "another cluster",
		"wide: topic wide":                        "replicationFactor",
		"copy: group sluice.copy":                 `Read on group "sluice.copy"`,
		"copy: topic input":                       `Read on topic "input"`,
		"copy: topic absent":                      "does not exist",
		"copy: topic manual":                      "remove createTopic: false",
	} {
		assert.Regexp(t, "^failed: .*("+want+")", findings[subject], subject)
	}

	// Not even Kafka's own topics, which a transactional id or a group would bring about.
	topics, err := admin.ListTopicsWithInternal(t.Context())
	require.NoError(t, err)
	require.ElementsMatch(t, existing, topics.Names())
}
