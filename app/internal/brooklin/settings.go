package brooklin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/app/internal/javaclient"
)

const (
	serverPrefix     = "brooklin.server."
	serversKey       = "bootstrap.servers"
	protocolKey      = "security.protocol"
	defaultConnector = "kafka"
	defaultTransport = "kafkaTransportProvider"

	// DefaultStateTopic differs from that of a state Component, whose keys are another runtime's.
	DefaultStateTopic = "sluice-datastreams"
)

// Settings are those of a server.properties.
type Settings struct {
	Cluster string
	// StateTopic holds positions, on each destination cluster.
	StateTopic string
	// PubSub and State name the folder's Components, for a destination that has no cluster.
	PubSub, State string
	// AnyConnector gives each connector's name the default settings.
	AnyConnector bool

	connectors       map[string]*Connector
	transports       map[string]section // nil takes any name
	defaultTransport string
}

// Connector is the settings of one KafkaConnector.
type Connector struct {
	PausesOnError bool

	key            string // the prefix of its keys
	listed         []string
	hashesGroups   bool
	partitionRetry time.Duration
	serDes         SerDes
	consumer       section
}

// section is properties without their common prefix.
type section map[string]string

func (s section) under(prefix string) section {
	inner := section{}
	for key, value := range s {
		if rest, found := strings.CutPrefix(key, prefix); found {
			inner[rest] = strings.TrimSpace(value)
		}
	}
	return inner
}

func (s section) list(key string) []string {
	return strings.Fields(strings.ReplaceAll(s[key], ",", " "))
}

// is reports whether the factory is this class of Brooklin's, or is not named.
func (s section) is(class string) bool {
	return s["factoryClassName"] == "" || strings.HasSuffix("."+s["factoryClassName"], "."+class)
}

func (s section) flag(key string) (bool, error) {
	if value := strings.ToLower(s[key]); value != "" && value != "true" && value != "false" {
		return false, fmt.Errorf("%s: must be true or false", key)
	}
	return strings.EqualFold(s[key], "true"), nil
}

// DefaultSettings are those without a file.
func DefaultSettings() *Settings {
	connector, _ := readConnector(defaultConnector, nil) // Only a value can be wrong.
	return &Settings{
		Cluster: "brooklin-cluster", StateTopic: DefaultStateTopic, defaultTransport: defaultTransport,
		connectors: map[string]*Connector{defaultConnector: connector},
	}
}

// NewSettings reads the properties of a server. It passes over connectors and transports that are not Kafka's.
func NewSettings(properties map[string]string) (*Settings, error) {
	server, s := section(properties).under(serverPrefix), DefaultSettings()
	s.Cluster, s.connectors = cmp.Or(server["coordinator.cluster"], s.Cluster), map[string]*Connector{}
	for _, name := range server.list("connectorNames") {
		if own := server.under("connector." + name + "."); own.is("KafkaConnectorFactory") {
			connector, err := readConnector(name, own)
			if err != nil {
				return nil, fmt.Errorf("%s%w", connector.key, err)
			}
			s.connectors[name] = connector
		}
	}
	if len(s.connectors) == 0 {
		return nil, errors.New(serverPrefix + "connectorNames: names no connector whose factoryClassName is KafkaConnectorFactory, the only kind that sluice runs; add one")
	}
	for _, name := range server.list("transportProviderNames") {
		if s.transports == nil {
			s.transports = map[string]section{}
		}
		if own := server.under("transportProvider." + name + "."); own.is("KafkaTransportProviderAdminFactory") {
			if _, err := javaclient.Metadata(own); err != nil {
				return nil, fmt.Errorf("%stransportProvider.%s.%w", serverPrefix, name, err)
			}
			if s.transports[name] = own; len(s.transports) == 1 {
				s.defaultTransport = name
			}
		}
	}
	if len(s.transports) > 1 {
		s.defaultTransport = ""
	}
	s.defaultTransport = cmp.Or(server["coordinator.defaultTransportProviderName"], s.defaultTransport)
	return s, nil
}

// readConnector gives a connector with its key also when it fails. Each error begins with the rest of a key.
func readConnector(name string, own section) (c *Connector, err error) {
	c = &Connector{
		key: serverPrefix + "connector." + name + ".", consumer: own.under("consumer."),
		serDes: SerDes{Key: own["defaultKeySerde"], Payload: own["defaultValueSerde"]},
	}
	if c.hashesGroups, err = own.flag("isGroupIdHashingEnabled"); err != nil {
		return c, err
	}
	if c.PausesOnError, err = own.flag("pausePartitionOnError"); err != nil {
		return c, err
	}
	retryKey, otherwise := "retrySleepDurationMs", "5000"
	if c.PausesOnError {
		retryKey, otherwise = "pauseErrorPartitionDurationMs", "600000"
	}
	millis, err := strconv.ParseUint(cmp.Or(own[retryKey], otherwise), 10, 63)
	if err != nil {
		return c, fmt.Errorf("%s: must be a number of milliseconds", retryKey)
	}
	const second, day = 1000, 24 * 3600 * 1000 // the range of partitionRetry
	c.partitionRetry = time.Duration(min(max(millis, second), day)) * time.Millisecond
	if list := own["whiteListedClusters"]; list != "" {
		if c.listed, err = parseBrokers(list); err != nil {
			return c, fmt.Errorf("whiteListedClusters: %w", err)
		}
	}
	if _, err = startsAtEnd(c.consumer["auto.offset.reset"]); err != nil {
		return c, fmt.Errorf("consumer.auto.offset.reset: %w", err)
	}
	if _, err = javaclient.Metadata(c.consumer); err != nil {
		return c, fmt.Errorf("consumer.%w", err)
	}
	return c, nil
}

func startsAtEnd(reset string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(reset)) {
	case "", "latest":
		return true, nil
	case "earliest", "none":
		return false, nil
	}
	return false, errors.New("must be earliest, latest or none")
}

// Connector refuses a name that is not a KafkaConnector's.
func (s *Settings) Connector(name string) (*Connector, error) {
	if s.AnyConnector {
		name = defaultConnector
	}
	if c := s.connectors[name]; c != nil {
		return c, nil
	}
	return nil, Invalid("there is no KafkaConnector named %.100q, and sluice runs no other kind; use %s", name, strings.Join(slices.Sorted(maps.Keys(s.connectors)), " or "))
}

func (s *Settings) transport(name string) (section, error) {
	own, known := s.transports[name]
	if !known && s.transports != nil {
		return nil, Invalid("there is no Kafka transport provider named %.100q; use one of [%s]", name, strings.Join(slices.Sorted(maps.Keys(s.transports)), ", "))
	}
	return own, nil
}
