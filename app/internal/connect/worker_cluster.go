package connect

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sluice/app/internal/config"
	"sluice/app/internal/javaclient"
	"sluice/components/kafkaconf"
)

// The names of the Components that a worker file stands for.
const (
	PubSubName   = "kafka"
	StateName    = "offsets"
	consumerName = "kafka-consumer"
)

type component struct {
	name, kind string
	metadata   map[string]string
}

// origins are the worker's keys behind those of the metadata.
var origins = map[string]string{
	"brokers": "bootstrap.servers", "topic": "offset.storage.topic", "replicationFactor": "offset.storage.replication.factor",
	"compression": "producer.compression.type", "caCert": "ssl.truststore", "clientCert": "ssl.keystore", "clientKey": "ssl.keystore",
	"oidcTokenEndpoint": "sasl.oauthbearer.token.endpoint.url",
}

func (f *WorkerFile) readCluster() {
	if f.text("group.id") == "" {
		f.fail("group.id", "it is missing, and positions are stored under it; add a name that no other cluster of workers has")
		return
	}
	f.AppID, f.PubSub, f.State = appID(f.text("group.id")), PubSubName, StateName
	producer, consumer, admin := f.client("producer."), f.client("consumer."), f.client("admin.")
	if f.mistakes != nil {
		return
	}
	if own := f.ownKeys("admin."); own != nil && !maps.Equal(admin, producer) {
		f.fail(own[0], "topics are created with the producer's brokers and login; make the admin.* keys the same, or remove them")
	}
	// Positions are written in the records' transaction, and so with the producer's login.
	state, pubsub := maps.Clone(producer), maps.Clone(producer)
	state["topic"], state["keyPrefix"] = cmp.Or(f.text("offset.storage.topic"), f.AppID)+".sluice", f.AppID
	state["replicationFactor"] = cmp.Or(f.text("offset.storage.replication.factor"), "3")
	if codec := f.text("producer.compression.type"); codec != "" {
		pubsub["compression"] = codec
	}
	f.components = []component{{PubSubName, kafkaconf.PubSubType, pubsub}, {StateName, kafkaconf.StateType, state}}
	if !maps.Equal(consumer, producer) {
		f.Consumer, f.components = consumerName, append(f.components, component{consumerName, kafkaconf.PubSubType, consumer})
	}
	var mistakes []kafkaconf.Mistake
	for _, c := range f.components {
		for _, m := range kafkaconf.Check(c.kind, c.metadata, nil) {
			if !slices.Contains(mistakes, m) {
				mistakes = append(mistakes, m)
				f.fail(cmp.Or(origins[m.Key], m.Key), "%s", m.Problem)
			}
		}
	}
}

var (
	connectionKey = regexp.MustCompile(`^(bootstrap\.servers$|security\.|sasl\.|ssl\.)`)
	// narrowingKey matches what would make a connection stricter than sluice's, or needs Java code.
	narrowingKey = regexp.MustCompile(`^(ssl\.(cipher\.suites|engine\.factory\.class|provider)|security\.providers|sasl\.(client\.callback\.handler|login)\.class)$`)
)

// ownKeys lists those under a prefix that say how to connect.
func (f *WorkerFile) ownKeys(prefix string) (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(f.resolved)) {
		if name, found := strings.CutPrefix(key, prefix); found && connectionKey.MatchString(name) {
			keys = append(keys, key)
		}
	}
	return keys
}

// client gives the metadata of one kind of client. Unless it names its own protocol, the worker's keys fill in.
func (f *WorkerFile) client(prefix string) map[string]string {
	keys := f.ownKeys(prefix)
	if f.text(prefix+"security.protocol") == "" {
		keys = append(f.ownKeys(""), keys...)
		// A mistake in the worker's own keys is reported once.
		if f.mistakes != nil {
			return nil
		}
	}
	properties, blamed := Config{"bootstrap.servers": f.text("bootstrap.servers")}, ""
	for _, key := range keys {
		name, own := strings.CutPrefix(key, prefix)
		if properties[name] = f.resolved[key]; own {
			blamed = prefix
		}
		if narrowingKey.MatchString(name) && f.text(key) != "" {
			f.fail(key, "sluice has no such setting; remove it")
		}
	}
	metadata, err := javaclient.Metadata(properties)
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			key, problem, _ := strings.Cut(strings.TrimSpace(line), ": ")
			f.fail(blamed+key, "%s", problem)
		}
	}
	return metadata
}

// Resources are the file's Components.
func (f *WorkerFile) Resources(appID string) (*config.Resources, error) {
	return config.Parse(f.path, f.componentsText(nil), appID, nil)
}

// componentsText reads from the environment each secret for which variable gives a name. variable may be nil.
func (f *WorkerFile) componentsText(variable func(c component, key string) string) (text string) {
	for _, c := range f.components {
		text += javaclient.ComponentWithEnv(c.name, c.kind, c.metadata, func(key string) string {
			if variable == nil || !javaclient.IsSecret(key) {
				return ""
			}
			return variable(c, key)
		}).Text()
	}
	return text
}
