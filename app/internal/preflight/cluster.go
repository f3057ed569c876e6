package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/components/kafkaconf"
)

// cluster is Kafka as one Component's login sees it.
type cluster struct {
	component string
	client    *kgo.Client
	id        string
	broker    *kgo.Broker
}

// connect leaves the client open on a failure too.
func (c *cluster) connect(ctx context.Context) error {
	// A ping is not retried, so it shows a refusal at once.
	if err := c.client.Ping(ctx); kafkaconf.NeedsOperator(err) {
		return kafkaconf.Explain(err, "the cluster")
	} else if err != nil {
		return fmt.Errorf("%w; check that Kafka runs, and the Component's brokers", kafkaconf.Explain(err, "the cluster"))
	}
	described, err := kadm.NewClient(c.client).BrokerMetadata(ctx)
	if err != nil {
		return err
	}
	c.id = described.Cluster
	for _, about := range described.Brokers {
		c.broker = c.client.Broker(int(about.NodeID))
		if _, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, c.broker); err != nil {
			return fmt.Errorf("broker %d advertises %s:%d: %w; make that address reachable from here, or change its advertised.listeners",
				about.NodeID, about.Host, about.Port, kafkaconf.Explain(err, "the cluster"))
		}
	}
	if c.broker == nil {
		return errors.New("the cluster lists no broker; wait until it has started")
	}
	return nil
}

func (c *cluster) lacks(operations, resource string) error {
	return fmt.Errorf("missing ACL: allow the user of Component %s %s on %s", c.component, operations, resource)
}

var operationNames = map[kadm.ACLOperation]string{
	kadm.OpRead: "Read", kadm.OpWrite: "Write", kadm.OpDescribe: "Describe", kadm.OpDescribeConfigs: "DescribeConfigs",
}

// topic checks the login's rights on a topic, which need not exist.
func (c *cluster) topic(ctx context.Context, name string, needs ...kadm.ACLOperation) (exists bool, err error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics, req.IncludeTopicAuthorizedOperations = []kmsg.MetadataRequestTopic{{Topic: &name}}, true
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return false, err
	}
	if len(resp.Topics) != 1 {
		return false, errors.New("the broker's metadata left the topic out")
	}
	allowed := kadm.DecodeACLOperations(resp.Topics[0].AuthorizedOperations)
	err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	denied := errors.Is(err, kerr.TopicAuthorizationFailed)
	if err != nil && !denied && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false, err
	}
	var missing []string
	for _, need := range needs {
		// Whoever may describe a topic is told of at least that. Brokers before 2.3 tell nothing.
		if denied || len(allowed) > 0 && !slices.Contains(allowed, need) {
			missing = append(missing, operationNames[need])
		}
	}
	if len(missing) > 0 {
		return false, c.lacks(strings.Join(missing, ", "), fmt.Sprintf("topic %q", name))
	}
	return err == nil, nil
}

// creatable has the controller rehearse the creation of a topic. -1 is the broker's default.
func (c *cluster) creatable(ctx context.Context, name string, partitions int32, replicas int16) (string, error) {
	answers, err := kadm.NewClient(c.client).ValidateCreateTopics(ctx, partitions, replicas, nil, name)
	if err != nil {
		return "", err
	}
	switch answer := answers[name]; {
	case errors.Is(answer.Err, kerr.TopicAuthorizationFailed):
		return "", fmt.Errorf("%w, or create it yourself", c.lacks("Create", fmt.Sprintf("topic %q", name)))
	case answer.Err != nil && !errors.Is(answer.Err, kerr.TopicAlreadyExists):
		return "", fmt.Errorf("it does not exist, and Kafka would not create it: %w %s; change partitions or replicationFactor, or create it yourself", answer.Err, answer.ErrMessage)
	}
	return "will be created", nil
}

func (c *cluster) hasRecords(ctx context.Context, topic string) bool {
	ends, _ := kadm.NewClient(c.client).ListEndOffsets(ctx, topic) // the next request shows an outage
	end, _ := ends.Lookup(topic, 0)
	return end.Offset > 0
}

func (c *cluster) config(ctx context.Context, topic, key string) (string, error) {
	described, err := kadm.NewClient(c.client).DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return "", err
	}
	about, err := described.On(topic, func(about *kadm.ResourceConfig) error { return about.Err })
	for _, setting := range about.Configs {
		if setting.Key == key {
			return strings.TrimSpace(setting.MaybeValue()), err
		}
	}
	return "", err
}

// transactionalIDs asks to abort the transaction of no producer, under an id that no lane has. A
// broker looks at the ACL first and then turns the request down. Taking an id would store it.
func (c *cluster) transactionalIDs(ctx context.Context, prefix string) error {
	req := kmsg.NewPtrEndTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = prefix+"check", -1, -1
	resp, err := req.RequestWith(ctx, c.broker)
	if err == nil && resp.ErrorCode == kerr.TransactionalIDAuthorizationFailed.Code {
		return c.lacks("Write", fmt.Sprintf("the transactional ids with the prefix %q", prefix))
	}
	return err
}

// group sends the heartbeat of no member, which is turned down likewise. Joining would move lanes.
func (c *cluster) group(ctx context.Context, name string) error {
	req := kmsg.NewPtrHeartbeatRequest()
	req.Group, req.MemberID, req.Generation = name, "sluice-check", -1
	resp, err := req.RequestWith(ctx, c.broker)
	if err == nil && resp.ErrorCode == kerr.GroupAuthorizationFailed.Code {
		return c.lacks("Read", fmt.Sprintf("group %q", name))
	}
	return err
}
