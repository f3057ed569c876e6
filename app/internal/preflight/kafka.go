package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/internal/config"
	"sluice/components/kafkaconf"
)

// kafkaChecks follow the table of ACLs in docs/state.md.
type kafkaChecks struct {
	*inspection
	// clusters holds nil for a Component that was tried and cannot be used.
	clusters map[string]*cluster
	clients  []*kgo.Client
	state    *kafkaconf.State
}

func (in *inspection) checkKafka(ctx context.Context, ownGroup string, sources []string) {
	k := &kafkaChecks{inspection: in, clusters: map[string]*cluster{}}
	defer func() {
		for _, client := range k.clients {
			client.Close()
		}
	}()
	if source := in.settings.Source.Kafka; source != nil {
		k.checkReading(ctx, source.Component, cmp.Or(source.Group, ownGroup), sources)
	}
	store := k.reach(ctx, in.settings.State.Component)
	if store != nil {
		k.checkState(ctx, store)
	}
	transactional, _ := in.settings.Plan(in.env.Runtime.ComponentType) // Build has found no mistake
	for _, output := range in.settings.Outputs() {
		to := k.reach(ctx, output.Component)
		if to == nil || transactional && store == nil {
			continue
		}
		if transactional && to.id != store.id {
			k.note("component "+to.component, "", fmt.Errorf("it is on another cluster than %s, so they cannot share a transaction; give both the same brokers", store.component))
			continue
		}
		for _, topic := range k.topicsOf(output, sources) {
			k.try(ctx, "topic "+topic, func(ctx context.Context) (string, error) {
				if transactional {
					return checkCommitting(ctx, to, store, topic, output.Create)
				}
				return checkPublishing(ctx, to, topic)
			})
		}
	}
}

// reach connects to a Component's cluster, once.
func (k *kafkaChecks) reach(ctx context.Context, name string) *cluster {
	if c, tried := k.clusters[name]; tried {
		return c
	}
	k.clusters[name] = nil
	subject, component := "component "+name, k.env.Resources.Component(name)
	switch {
	case component == nil:
		k.skip(subject, "it is not in the folder")
		return nil
	case !config.IsKafkaPubSub(component.Type) && component.Type != kafkaconf.StateType:
		k.skip(subject, "only daprd can connect a "+component.Type)
		return nil
	}
	k.try(ctx, subject, func(ctx context.Context) (string, error) {
		connection, err := k.connectionOf(ctx, component)
		if err != nil {
			return "", err
		}
		c := &cluster{component: name}
		if c.client, err = kgo.NewClient(connection.Options()...); err != nil {
			return "", err
		}
		k.clients = append(k.clients, c.client)
		if err := c.connect(ctx); err != nil {
			return "", err
		}
		k.clusters[name] = c
		return "connected", nil
	})
	return k.clusters[name]
}

func (k *kafkaChecks) connectionOf(ctx context.Context, component *config.Component) (*kafkaconf.Connection, error) {
	if component.Type != kafkaconf.StateType {
		settings, err := k.env.KafkaSettings(ctx, component.Name)
		if err != nil {
			return nil, err
		}
		return &settings.Connection, nil
	}
	values, err := component.Metadata(ctx, k.env.Runtime)
	if err != nil {
		return nil, err
	}
	if k.state, err = kafkaconf.ParseState(values); err != nil {
		return nil, err
	}
	return &k.state.Connection, nil
}

func (k *kafkaChecks) checkReading(ctx context.Context, component, group string, topics []string) {
	from := k.reach(ctx, component)
	if from == nil {
		return
	}
	k.try(ctx, "group "+group, func(ctx context.Context) (string, error) { return "may be joined", from.group(ctx, group) })
	for _, topic := range topics {
		k.try(ctx, "topic "+topic, func(ctx context.Context) (string, error) {
			exists, err := from.topic(ctx, topic, kadm.OpRead)
			if err == nil && !exists {
				err = errors.New("it does not exist; create it, or correct source.kafka.topics")
			}
			return "may be read", err
		})
	}
}

func (k *kafkaChecks) checkState(ctx context.Context, store *cluster) {
	prefix := k.state.TransactionalIDPrefix + k.state.Topic + ":"
	k.try(ctx, "transactional ids "+prefix+"*", func(ctx context.Context) (string, error) {
		return "may be used", store.transactionalIDs(ctx, prefix)
	})
	guard, guarded := config.StateTopics(k.state.Topic)[1], false
	k.try(ctx, "topic "+guard, func(ctx context.Context) (_ string, err error) {
		if guarded, err = store.topic(ctx, guard, kadm.OpWrite); err != nil || guarded {
			return "may be written", err
		}
		return store.creatable(ctx, guard, 1, k.state.ReplicationFactor)
	})
	k.try(ctx, "topic "+k.state.Topic, func(ctx context.Context) (string, error) {
		exists, err := store.topic(ctx, k.state.Topic, kadm.OpRead, kadm.OpWrite, kadm.OpDescribeConfigs)
		switch {
		case err != nil:
			return "", err
		case !exists && guarded && store.hasRecords(ctx, guard):
			return "", errors.New("it was deleted, with all positions; restore it, or delete its guard topic to start afresh")
		case !exists:
			return store.creatable(ctx, k.state.Topic, k.state.Partitions, k.state.ReplicationFactor)
		}
		policy, err := store.config(ctx, k.state.Topic, "cleanup.policy")
		if err == nil && policy != "compact" {
			err = fmt.Errorf("its cleanup.policy is %q, which deletes state as it ages; set it to compact alone", policy)
		}
		return "may be read and written, and is compacted", err
	})
}

func (k *kafkaChecks) topicsOf(output config.Output, sources []string) []string {
	output.Topic = k.env.Resources.TopicPrefix(output.Component) + output.Topic
	topics := output.Topics(sources)
	if len(topics) == 0 {
		k.skip("topic "+output.Topic, "its name is known only when records come")
	}
	return topics
}

// checkCommitting is for a topic that the pubsub creates, and that the state store's transactions write.
func checkCommitting(ctx context.Context, pubsub, store *cluster, topic string, create config.CreateTopic) (string, error) {
	_, writeErr := store.topic(ctx, topic, kadm.OpWrite)
	exists, err := pubsub.topic(ctx, topic, kadm.OpDescribe)
	switch {
	case err != nil || exists:
		return "may be written", errors.Join(writeErr, err)
	case create.Disabled:
		return "", errors.Join(writeErr, errors.New("it does not exist; create it, or remove createTopic: false"))
	}
	detail, err := pubsub.creatable(ctx, topic, int32(cmp.Or(create.Partitions, -1)), int16(cmp.Or(create.ReplicationFactor, -1)))
	return detail, errors.Join(writeErr, err)
}

// checkPublishing is for Dapr's publish API, which leaves it to the broker to create a topic.
func checkPublishing(ctx context.Context, pubsub *cluster, topic string) (string, error) {
	exists, err := pubsub.topic(ctx, topic, kadm.OpWrite)
	if err != nil || exists {
		return "may be written", err
	}
	return "", uncertain("it does not exist; create it, unless the brokers have auto.create.topics.enable")
}
