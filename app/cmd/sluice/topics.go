package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/internal/assemble"
	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/components/kafkaconf"
)

const topicsTimeout = 30 * time.Second

func topicCommands() []*cobra.Command {
	return []*cobra.Command{commandGroup("topics", "List, create and delete Kafka topics", newTopicsListCommand(), newTopicsCreateCommand(), newTopicsDeleteCommand())}
}

// topicFlags reach the brokers of a Component, with no sluice running.
type topicFlags struct {
	resourceFlags
	component string
	output    outputFormat
}

// topicAdmin is a connection, with the topics that state stores own.
type topicAdmin struct {
	*kadm.Client
	stateTopics []string
}

type listedTopic struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicationFactor"`
	State      bool   `json:"state,omitempty"`
}

// topicChange has the result created, exists, deleted or absent.
type topicChange struct {
	Name   string `json:"name"`
	Result string `json:"result"`
}

func (f *topicFlags) register(cmd *cobra.Command) *cobra.Command {
	f.resourceFlags.register(cmd)
	cmd.Flags().StringVar(&f.component, "component", "", "`name` of the Kafka pubsub Component whose brokers are meant; by default the only one")
	registerOutput(cmd, &f.output)
	return cmd
}

func (f *topicFlags) chooseComponent(resources *config.Resources) (string, error) {
	names := slices.DeleteFunc(resources.Names("pubsub"), func(name string) bool { return !config.IsKafkaPubSub(resources.Component(name).Type) })
	switch {
	case len(names) == 0:
		return "", errors.New("the resources folder has no Kafka pubsub Component; add one, or check --resources-path")
	case slices.Contains(names, f.component):
		return f.component, nil
	case f.component == "" && len(names) == 1:
		return names[0], nil
	}
	return "", fmt.Errorf("say which cluster is meant: give --component one of %s", strings.Join(names, ", "))
}

func (f *topicFlags) connect(ctx context.Context, use func(context.Context, topicAdmin) error) error {
	ctx, cancel := context.WithTimeout(ctx, topicsTimeout)
	defer cancel()
	resources, err := f.load()
	if err != nil {
		return err
	}
	component, err := f.chooseComponent(resources)
	if err != nil {
		return err
	}
	env := assemble.Env{Resources: resources, Runtime: dapr.NewEmbedded(resources, f.appID, slog.Default())}
	defer env.Runtime.Close()
	client, err := env.KafkaAdmin(ctx, component, kgo.RequestRetries(3))
	if err != nil {
		return err
	}
	defer client.Close()
	stateTopics, err := env.StateTopics(ctx)
	if err != nil {
		return err
	}
	return use(ctx, topicAdmin{client, stateTopics})
}

func (f *topicFlags) print(cmd *cobra.Command, topics any, rows [][]string) error {
	if f.output == "json" {
		return printJSON(cmd.OutOrStdout(), map[string]any{"topics": topics}, "  ")
	}
	printTable(cmd.OutOrStdout(), "", rows)
	return nil
}

// change checks every name before it changes any topic, and reports what it has done even if it fails.
func (f *topicFlags) change(cmd *cobra.Command, names []string, do func(context.Context, topicAdmin, string) (result string, err error)) error {
	return f.connect(cmd.Context(), func(ctx context.Context, admin topicAdmin) (err error) {
		for _, name := range names {
			switch {
			case !kafkaconf.ValidTopic(name):
				return fmt.Errorf("%q is not valid: %s", name, kafkaconf.TopicRule)
			case slices.Contains(admin.stateTopics, name):
				return fmt.Errorf("topic %q belongs to the state store, which creates it and keeps every position in it; leave it out", name)
			case strings.HasPrefix(name, "__"):
				return fmt.Errorf("topic %q has the kind of name that Kafka keeps for itself; leave it out", name)
			}
		}
		changes, rows := []topicChange{}, [][]string{}
		for _, name := range names {
			result, failure := do(ctx, admin, name)
			if failure != nil {
				resource := fmt.Sprintf("topic %q", name)
				err = fmt.Errorf("%s: %w", resource, kafkaconf.Explain(failure, resource))
				break
			}
			changes, rows = append(changes, topicChange{name, result}), append(rows, []string{name, result})
		}
		return errors.Join(err, f.print(cmd, changes, rows))
	})
}

func newTopicsListCommand() *cobra.Command {
	var flags topicFlags
	return flags.register(&cobra.Command{
		Use:     "list",
		Short:   "List the topics of a Component's cluster",
		Example: "  sluice topics list --component kafka -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.connect(cmd.Context(), func(ctx context.Context, admin topicAdmin) error {
				details, err := admin.ListTopics(ctx)
				if err != nil {
					return fmt.Errorf("listing topics: %w", kafkaconf.Explain(err, "the cluster"))
				}
				topics, rows := []listedTopic{}, [][]string{{"TOPIC", "PARTITIONS", "REPLICAS"}}
				for _, detail := range details.Sorted() {
					t := listedTopic{detail.Topic, len(detail.Partitions), detail.Partitions.NumReplicas(), slices.Contains(admin.stateTopics, detail.Topic)}
					topics, rows = append(topics, t), append(rows, []string{t.Name, strconv.Itoa(t.Partitions), strconv.Itoa(t.Replicas)})
				}
				return flags.print(cmd, topics, rows)
			})
		},
	})
}

// topicShape is what a topic is created with. -1 is the broker's default.
type topicShape struct {
	partitions int32
	replicas   int16
	settings   []string
}

func newTopicsCreateCommand() *cobra.Command {
	var flags topicFlags
	var shape topicShape
	cmd := &cobra.Command{
		Use:   "create TOPIC...",
		Short: "Create topics, unless they exist",
		Long: `Create makes each topic that is missing. One that exists is left as it is: that is a
success, unless it differs from what the flags ask for.`,
		Example: "  sluice topics create orders --partitions 6 --config cleanup.policy=compact",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, names []string) error { return flags.change(cmd, names, shape.create) },
	}
	cmd.Flags().Int32Var(&shape.partitions, "partitions", -1, "how many; -1 is the broker's default")
	cmd.Flags().Int16Var(&shape.replicas, "replication-factor", -1, "how many copies; -1 is the broker's default")
	cmd.Flags().StringArrayVar(&shape.settings, "config", nil, "a topic's setting as `key=value`; may be repeated")
	return flags.register(cmd)
}

func (s *topicShape) create(ctx context.Context, admin topicAdmin, name string) (string, error) {
	settings := map[string]*string{}
	for _, setting := range s.settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return "", fmt.Errorf("--config %q has no value; write key=value", setting)
		}
		settings[strings.TrimSpace(key)] = new(strings.TrimSpace(value))
	}
	created, err := admin.CreateTopic(ctx, s.partitions, s.replicas, settings, name)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		return "exists", s.compare(ctx, admin, name, settings)
	case err != nil && created.ErrMessage != "":
		return "", fmt.Errorf("%w (%s)", err, inert(created.ErrMessage))
	}
	return "created", err
}

func (s *topicShape) compare(ctx context.Context, admin topicAdmin, name string, settings map[string]*string) error {
	details, err := admin.ListTopics(ctx, name)
	if err = errors.Join(err, details.Error()); err != nil {
		return err
	}
	const remedy = "change it with Kafka's own tools, or delete it first"
	if has := details[name].Partitions; s.partitions > 0 && len(has) != int(s.partitions) || s.replicas > 0 && has.NumReplicas() != int(s.replicas) {
		return fmt.Errorf("it exists with %d partitions and replication factor %d; %s", len(has), has.NumReplicas(), remedy)
	}
	if len(settings) == 0 {
		return nil
	}
	described, err := admin.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return err
	}
	_, err = described.On(name, func(topic *kadm.ResourceConfig) error {
		for _, has := range topic.Configs {
			if wanted := settings[has.Key]; wanted != nil && *wanted != has.MaybeValue() {
				return fmt.Errorf("it exists with %s=%q; %s", has.Key, has.MaybeValue(), remedy)
			}
		}
		return topic.Err
	})
	return err
}

func newTopicsDeleteCommand() *cobra.Command {
	var flags topicFlags
	return flags.register(&cobra.Command{
		Use:     "delete TOPIC...",
		Short:   "Delete topics with all their records",
		Long:    "Delete removes each topic that exists. It refuses a state store's topics and Kafka's own.",
		Example: "  sluice topics delete orders.errors",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			return flags.change(cmd, names, func(ctx context.Context, admin topicAdmin, name string) (string, error) {
				switch _, err := admin.DeleteTopic(ctx, name); {
				case errors.Is(err, kerr.UnknownTopicOrPartition):
					return "absent", nil
				case errors.Is(err, kerr.TopicAuthorizationFailed):
					return "", errors.New("missing ACL: allow this user Delete on it")
				default:
					return "deleted", err
				}
			})
		},
	})
}
