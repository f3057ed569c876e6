package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/test/harness"
	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
)

func TestAMissingACLStopsThePartitionUntilItIsGranted(t *testing.T) {
	t.Parallel()
	kafka := kafkatest.Start(t, stack.KafkaOptions{Properties: map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found": "true",
	}})
	b := newBridgeIn(harness.NewOn(t, stack.Brokers{Kafka: kafka.Kafka}))
	b.configure(replica.Sidecar, "", "format: raw,", "deadLetter: {topic: "+b.Name+".errors}")
	r := b.Run(replica.Sidecar)
	b.Rabbit().PublishText(b.Name, "before")
	b.requireValues("before")

	sent := []string{"before"}
	for resource, acls := range map[string]*kadm.ACLBuilder{
		`topic "` + b.Name + `"`:         kadm.NewACLs().Topics(b.Name).ResourcePatternType(kadm.ACLPatternLiteral),
		`topic "` + b.StateTopic() + `"`: kadm.NewACLs().Topics(b.StateTopic()).ResourcePatternType(kadm.ACLPatternLiteral),
		`transactional id "sluice.`:      kadm.NewACLs().TransactionalIDs("sluice.").ResourcePatternType(kadm.ACLPatternPrefixed),
	} {
		// Once a resource has an ACL, all that none allows is refused.
		acls.Allow("User:ANONYMOUS").AllowHosts("*").Operations(kadm.OpRead, kadm.OpDescribe, kadm.OpDescribeConfigs)
		_, err := b.Kafka.Admin.CreateACLs(b.Ctx, acls)
		require.NoError(t, err)
		// The broker applies an ACL a moment after it has answered.
		require.Eventually(t, func() bool {
			sent = append(sent, "during")
			b.Rabbit().PublishText(b.Name, "during")
			readiness, err := r.Readiness(b.Ctx)
			return err == nil && !readiness.Ready
		}, stack.Patience, 5*stack.Tick)
		stopped, _ := b.awaitPartition(r, b.Name, "stopped")
		require.Contains(t, stopped.Error, resource)
		require.Regexp(t, `ACL.*Write|Write.*ACL`, stopped.Error)

		_, err = b.Kafka.Admin.CreateACLs(b.Ctx, acls.Operations(kadm.OpWrite))
		require.NoError(t, err)
		b.requireValues(sent...)
		require.NoError(t, r.WaitReady(b.Ctx))
	}
}
