package brooklin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/draft"
	"sluice/app/internal/javaclient"
	"sluice/components/kafkaconf"
)

// Component is one that a datastream's Pipeline needs.
type Component struct {
	Name, Type string
	Metadata   map[string]string
}

// Text is its YAML, with its secrets.
func (c Component) Text() string { return javaclient.Component(c.Name, c.Type, c.Metadata).Text() }

// newComponent has the same name for the same connection, and that name shows no secret.
func newComponent(role, componentType, owner string, metadata map[string]string) Component {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", owner, metadata["brokers"], metadata["authType"]))
	return Component{fmt.Sprintf("%s-%.4x", role, sum), componentType, metadata}
}

// Translation is a Group as resources.
type Translation struct {
	Pipeline *draft.Draft
	Source   Component
	// Destination has a pubsub and a state store, or nothing if the folder's are used.
	Destination []Component
	// Topics are the one that is read and the one that is written.
	Topics []string
}

// Translate applies the settings as they are now, so that a broker that is no longer listed is no longer reached.
func (s *Settings) Translate(g Group) (*Translation, error) {
	d := g.Lead()
	c, err := s.Connector(d.Connector)
	if err != nil {
		return nil, err
	}
	source, err := s.SourceConnection(d)
	if err != nil {
		return nil, err
	}
	destination, err := ParseAddress(d.Destination.ConnectionString)
	if err != nil {
		return nil, Invalid("destination.connectionString: %v", err)
	}
	t := &Translation{
		Pipeline: draft.New("sluice/v1", "Pipeline", d.Metadata[PipelineKey]), Topics: []string{d.Topic(), destination.Topic},
		Source: newComponent("source", kafkaconf.PubSubType, d.Connector, source),
	}
	pubsub, state := s.PubSub, s.State
	if !g.OnFolder {
		metadata, err := s.destinationConnection(d, c, destination, source)
		if err != nil {
			return nil, err
		}
		t.Destination = s.destinationComponents(d.Transport, metadata)
		pubsub, state = t.Destination[0].Name, t.Destination[1].Name
	}

	from := t.Pipeline.In("source").In("kafka")
	from.Set("component", t.Source.Name, "")
	from.Set("topics", []string{d.Topic()}, "source")
	from.Set("group", s.GroupID(g), groupKey)
	if err := writeStart(from, g, c); err != nil {
		return nil, err
	}
	to := t.Pipeline.In("sink").In("pubsub")
	to.Set("component", pubsub, "destination")
	to.Set("topic", destination.Topic, "destination")
	to.Set("partition", "source", "destination")
	if d.Destination.Partitions > d.Source.Partitions {
		to.In("createTopic").Set("partitions", d.Destination.Partitions, "destination.partitions")
	}
	if factor := s.transports[d.Transport][replicationKey]; factor != "" {
		to.In("createTopic").Set("replicationFactor", factor, replicationKey)
	}
	t.Pipeline.In("state").Set("component", state, "destination")
	t.Pipeline.Set("guarantee", config.ExactlyOnce, "destination")
	t.Pipeline.Set("partitionRetry", c.partitionRetry.String(), "")
	return t, nil
}

const replicationKey = "topic.replicationFactor"

func (s *Settings) destinationComponents(transport string, connection map[string]string) []Component {
	pubsub, state := maps.Clone(connection), maps.Clone(connection)
	state["topic"] = s.StateTopic
	if codec := s.transports[transport]["compression.type"]; codec != "" {
		pubsub["compression"] = codec
	}
	return []Component{newComponent("destination", kafkaconf.PubSubType, transport, pubsub), newComponent("positions", kafkaconf.StateType, transport, state)}
}

// writeStart says where to begin in partitions for which the consumer group has no offset.
func writeStart(source draft.Section, g Group, c *Connector) error {
	d := g.Lead()
	position, err := d.startPosition()
	if err != nil {
		return err
	}
	offsets := map[string]int64{}
	for number, offset := range position {
		offsets[d.PartitionName(number)] = offset
	}
	atEnd, err := startsAtEnd(cmp.Or(d.Metadata[resetKey], c.consumer["auto.offset.reset"]))
	switch {
	case len(offsets) > 0:
		source.In("start").Set("offsets", offsets, startKey)
	case !atEnd:
		source.Set("start", "first", "")
	case len(g.Ends) > 0:
		source.In("start").Set("offsets", g.Ends, "")
	default:
		source.Set("start", "next", "")
	}
	return err
}

// DestinationText is the YAML of the destination's Components.
func (t *Translation) DestinationText() (text string) {
	for _, c := range t.Destination {
		text += c.Text()
	}
	return text
}

// Check has the engine judge the resources. folder is needed only for a Group that is on it.
func (t *Translation) Check(ctx context.Context, appID string, folder *config.Resources) (*config.Pipeline, *config.Resources, error) {
	if t.Destination != nil {
		folder = nil
	}
	resources, err := config.Parse("", t.Source.Text()+t.DestinationText()+t.Pipeline.Text(), appID, folder)
	var pipelines []*config.Pipeline
	if err == nil {
		pipelines, err = resources.Pipelines(ctx, nil) // The Pipeline has no references.
	}
	if mistakes, ok := errors.AsType[config.Mistakes](err); ok {
		var problems []string
		for _, m := range mistakes {
			problems = append(problems, fmt.Sprintf("%s, as %s: %s", cmp.Or(t.Pipeline.Blame(m.Setting), "the datastream"), strings.TrimPrefix(m.Setting, "spec."), m.Problem))
		}
		err = Invalid("%s", strings.Join(problems, "\n"))
	}
	if err != nil {
		return nil, nil, err
	}
	return pipelines[0], resources, nil
}
