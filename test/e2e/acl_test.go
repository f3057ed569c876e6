package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/test/replica"
	"sluice/test/stack"
)

func TestAMissingACLStopsThePartitionUntilItIsGranted(t *testing.T) {
	t.Parallel()
	kafka, err := stack.StartKafka(t.Context(), stack.KafkaOptions{Properties: map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found": "true",
	}})
	require.NoError(t, err)
	t.Cleanup(kafka.Stop)
	b := newBridgeOn(t, kafka)
	b.configure(replica.Sidecar, "", "format: raw,", "deadLetter: {topic: "+b.name+".errors}")
	r := b.run(replica.Sidecar)
	b.publish(b.name, texts("before")...)
	b.requireValues("before")

	sent := []string{"before"}
	for resource, acls := range map[string]*kadm.ACLBuilder{
		`topic "` + b.name + `"`:         kadm.NewACLs().Topics(b.name).ResourcePatternType(kadm.ACLPatternLiteral),
		`topic "` + b.stateTopic() + `"`: kadm.NewACLs().Topics(b.stateTopic()).ResourcePatternType(kadm.ACLPatternLiteral),
		`transactional id "sluice.`:      kadm.NewACLs().TransactionalIDs("sluice.").ResourcePatternType(kadm.ACLPatternPrefixed),
	} {
		// Once a resource has an ACL, all that none allows is refused.
		acls.Allow("User:ANONYMOUS").AllowHosts("*").Operations(kadm.OpRead, kadm.OpDescribe, kadm.OpDescribeConfigs)
		_, err := b.admin.CreateACLs(b.ctx, acls)
		require.NoError(t, err)
		// The broker applies an ACL a moment after it has answered.
		require.Eventually(t, func() bool {
			sent = append(sent, "during")
			b.publish(b.name, texts("during")...)
			readiness, err := r.Readiness(b.ctx)
			return err == nil && !readiness.Ready
		}, patience, 5*tick)
		stopped, _ := b.awaitPartition(r, b.name, "stopped")
		require.Contains(t, stopped.Error, resource)
		require.Regexp(t, `ACL.*Write|Write.*ACL`, stopped.Error)

		_, err = b.admin.CreateACLs(b.ctx, acls.Operations(kadm.OpWrite))
		require.NoError(t, err)
		b.requireValues(sent...)
		require.NoError(t, r.WaitReady(b.ctx))
	}
}
