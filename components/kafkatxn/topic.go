package kafkatxn

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/components/commit"
	"sluice/components/wait"
)

// describeTopic asks a broker, not the client's cache. It gives nil if the topic does not exist.
func describeTopic(ctx context.Context, client *kgo.Client, name string) (*kmsg.MetadataResponseTopic, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	if len(resp.Topics) != 1 {
		return nil, errors.New("the broker's metadata left the topic out")
	}
	switch err := kerr.ErrorForCode(resp.Topics[0].ErrorCode); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &resp.Topics[0], nil
}

// createTopic returns once the topic's leaders serve it, whoever created it. -1 is the broker's default.
func createTopic(ctx context.Context, client *kgo.Client, name string, partitions int32, replicas int16, configs map[string]*string) (*kmsg.MetadataResponseTopic, error) {
	_, err := kadm.NewClient(client).CreateTopic(ctx, partitions, replicas, configs, name)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return nil, err
	}
	return awaitTopic(ctx, client, name, 1)
}

// awaitTopic returns once leaders serve at least that many partitions.
func awaitTopic(ctx context.Context, client *kgo.Client, name string, partitions int) (*kmsg.MetadataResponseTopic, error) {
	for attempt := 0; ; attempt++ {
		topic, err := describeTopic(ctx, client, name)
		if err != nil {
			return nil, err
		}
		if topic != nil && len(topic.Partitions) >= partitions {
			if ends, err := kadm.NewClient(client).ListEndOffsets(ctx, name); cmp.Or(err, ends.Error()) == nil && len(ends[name]) >= partitions {
				return topic, nil
			}
		}
		if err := wait.For(ctx, backoff(attempt)); err != nil {
			return nil, err
		}
	}
}

// provideTopic creates or grows a topic as a claim wants it, or says why not.
func provideTopic(ctx context.Context, client *kgo.Client, name string, wanted *commit.Topic) error {
	described, err := describeTopic(ctx, client, name)
	if err == nil && described == nil {
		if !wanted.Create {
			return refusef("topic %q does not exist; create it, or remove createTopic: false", name)
		}
		var config url.Values
		if config, err = url.ParseQuery(wanted.Config); err != nil {
			return err
		}
		settings := map[string]*string{}
		for key := range config {
			settings[key] = new(config.Get(key))
		}
		const brokerDefault = -1
		partitions := cmp.Or(max(wanted.Partitions, wanted.MinPartitions), brokerDefault)
		described, err = createTopic(ctx, client, name, partitions, cmp.Or(wanted.ReplicationFactor, brokerDefault), settings)
	}
	if err != nil || len(described.Partitions) >= int(wanted.MinPartitions) {
		return err
	}
	refuse := func(remedy string) error {
		return refusef("topic %q has %d partitions and its source has %d; add partitions to it, set partition: key, or %s",
			name, len(described.Partitions), wanted.MinPartitions, remedy)
	}
	if !wanted.Create {
		return refuse("remove createTopic: false")
	}
	grown, err := kadm.NewClient(client).UpdatePartitions(ctx, int(wanted.MinPartitions), name)
	switch err = cmp.Or(err, grown.Error()); {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return refuse("allow this user Alter on it")
	case err != nil && !errors.Is(err, kerr.InvalidPartitions): // which says that another lane has grown it
		return err
	}
	_, err = awaitTopic(ctx, client, name, int(wanted.MinPartitions))
	return err
}

func clusterID(ctx context.Context, client *kgo.Client) (string, error) {
	cluster, err := kadm.NewClient(client).BrokerMetadata(ctx)
	return cluster.Cluster, err
}

type topicConfig map[string]string

func describeConfig(ctx context.Context, client *kgo.Client, name string) (topicConfig, error) {
	described, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, name)
	if err != nil {
		return nil, err
	}
	topic, err := described.On(name, func(topic *kadm.ResourceConfig) error { return topic.Err })
	config := topicConfig{}
	for _, setting := range topic.Configs {
		config[setting.Key] = setting.MaybeValue()
	}
	return config, err
}

func (c topicConfig) number(key string, otherwise int64) int64 {
	n, err := strconv.ParseInt(c[key], 10, 64)
	if err != nil {
		return otherwise
	}
	return n
}

// defaultMessageBytes is Kafka's default max.message.bytes.
const defaultMessageBytes = 1048588

// topicLimits is what a topic's broker refuses records by.
type topicLimits struct {
	bytes int
	// How far a timestamp may be from the broker's clock, in milliseconds.
	before, after int64
	// retention is the age at which records are deleted, in milliseconds.
	retention int64
}

// describeLimits gives Kafka 4's defaults for what the login may not see.
func describeLimits(ctx context.Context, client *kgo.Client, name string) (topicLimits, error) {
	config, err := describeConfig(ctx, client, name)
	if err != nil && !errors.Is(err, kerr.TopicAuthorizationFailed) {
		return topicLimits{}, err
	}
	// Kafka before 3.6 has one setting for both directions.
	const either = "message.timestamp.difference.max.ms"
	retention := config.number("retention.ms", -1)
	if retention < 0 || !strings.Contains(config["cleanup.policy"], "delete") || config["message.timestamp.type"] != "CreateTime" {
		retention = math.MaxInt64
	}
	return topicLimits{
		retention: retention,
		bytes:     int(min(config.number("max.message.bytes", defaultMessageBytes), commit.MaxRecordBytes)),
		before:    config.number("message.timestamp.before.max.ms", config.number(either, math.MaxInt64)),
		after:     config.number("message.timestamp.after.max.ms", config.number(either, time.Hour.Milliseconds())),
	}, nil
}

// topicLimit gives the size of the largest batch that a topic takes.
func topicLimit(ctx context.Context, client *kgo.Client, name string) (int, error) {
	limits, err := describeLimits(ctx, client, name)
	return limits.bytes, err
}

// timestamp replaces by now a time that the broker would refuse the whole transaction for.
// The margin allows for the time in flight and for clocks that differ.
func (l topicLimits) timestamp(millis, now int64) int64 {
	margin := func(limit int64) int64 { return min(limit/10, time.Minute.Milliseconds()) }
	if millis < 0 || now-millis > l.before-margin(l.before) || millis-now > l.after-margin(l.after) {
		return now
	}
	return millis
}
