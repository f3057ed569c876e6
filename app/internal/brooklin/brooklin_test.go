package brooklin

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
)

type texts = map[string]string

const (
	connectorKey = "connector.kafka."
	transportKey = "transportProvider.kafkaTransportProvider."
	login        = `M required username="u" password="hunter2";`
)

var noon = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

func properties(more texts) texts {
	all := texts{serverPrefix + "connectorNames": "file, kafka", serverPrefix + "transportProviderNames": defaultTransport,
		serverPrefix + "connector.file.factoryClassName": "com.linkedin.datastream.connectors.file.FileConnectorFactory"}
	for key, value := range more {
		all[serverPrefix+key] = value
	}
	return all
}

func withLogin(prefix string, more texts) texts {
	all := texts{prefix + protocolKey: "SASL_SSL", prefix + "sasl.mechanism": "PLAIN", prefix + "sasl.jaas.config": login}
	maps.Copy(all, more)
	return all
}

// server admits datastreams of topics that have two partitions.
type server struct {
	*Settings
	t      *testing.T
	groups map[string]Group
}

func newServer(t *testing.T, more texts) server {
	settings, err := NewSettings(properties(more))
	require.NoError(t, err)
	return server{settings, t, map[string]Group{}}
}

func stream(name, source, destination string, metadata texts) Datastream {
	d := Datastream{Name: name, Connector: "kafka", Source: Source{ConnectionString: source}, Destination: Destination{ConnectionString: destination}, Metadata: texts{ownerKey: "team-a"}}
	maps.Copy(d.Metadata, metadata)
	return d
}

func (s server) try(d Datastream) (Group, *config.Pipeline, error) {
	if err := s.Prepare(&d); err != nil {
		return Group{}, nil, err
	}
	if err := d.Fit(2); err != nil {
		return Group{}, nil, err
	}
	g, err := s.Admit(Admission{Stream: d, Now: noon, FolderBrokers: func() (string, error) { return "", errors.New("no folder") }}, s.groups)
	if err != nil {
		return g, nil, err
	}
	translation, err := s.Translate(g)
	if err != nil {
		return g, nil, err
	}
	p, _, err := translation.Check(s.t.Context(), "sluice", nil)
	if err == nil {
		s.groups[g.Lead().Prefix()] = g
	}
	return g, p, err
}

func (s server) create(d Datastream) (Group, *config.Pipeline) {
	s.t.Helper()
	g, p, err := s.try(d)
	require.NoError(s.t, err)
	return g, p
}

func (s server) refuses(d Datastream, reason string) {
	s.t.Helper()
	_, _, err := s.try(d)
	require.ErrorContains(s.t, err, reason)
	assert.ErrorAs(s.t, err, new(*Refusal))
	assert.NotContains(s.t, err.Error(), "hunter2")
}

func TestGroupIDsAreBrooklins(t *testing.T) {
	hashed := texts{connectorKey + "isGroupIdHashingEnabled": "True "}
	const source, destination = "kafka://b:9092,a:9092/orders", "kafka://c:9092/copy"
	for want, given := range map[string]struct {
		settings texts
		stream   Datastream
	}{
		"brooklin-cluster.6e069abe03d3974c215e5af6eb4200a0":   {hashed, stream("orders-mirror", source, destination, nil)},
		"east.c9e9e0fc2cae5d202506e0c1a4c77d49":               {texts{connectorKey + "isGroupIdHashingEnabled": "true", "coordinator.cluster": "east"}, stream("x", source, destination, texts{prefixKey: "clicks"})},
		"kafka://a:9092,b:9092/orders-to-kafka://c:9092/copy": {nil, stream("x", source, destination, nil)},
		"kafkassl://B:1,a:999,a:1000/t-to-kafka://z:2,c:1/t":  {nil, stream("x", " kafkassl://a:1000 , a:0999,B:1/ t ", "kafka://z:2,c:1/t", nil)},
		"kafka://a:1/t-to-kafka://d:2,c:1/x_20260501120000":   {texts{transportKey + serversKey: "d:2,c:1"}, stream(" x ", "kafka://a:1/t", "", nil)},
		"007":  {hashed, stream("x", source, destination, texts{groupKey: "007"})},
		"wide": {texts{connectorKey + "consumer.group.id": "wide"}, stream("x", source, destination, texts{groupKey: "own"})},
	} {
		_, p := newServer(t, given.settings).create(given.stream)
		assert.Equal(t, want, p.Source.Kafka.Group)
	}
}

func TestDatastreamsOfOneSourceShareTheirTasks(t *testing.T) {
	s := newServer(t, texts{transportKey + serversKey: "c:1"})
	first, _ := s.create(stream("first", "kafka://a:1,b:1/t", "", nil))
	g, p := s.create(stream("second", "kafka://b:1,a:1/t", "", nil))
	assert.Equal(t, []string{"first", "second"}, g.Names())
	assert.Equal(t, first.Lead().Destination, g.Stream("second").Destination)
	assert.Equal(t, first.Lead().Metadata[groupKey], g.Stream("second").Metadata[groupKey])
	assert.Equal(t, "first", p.Name)
	alone, _ := s.create(stream("third", "kafka://a:1,b:1/t", "", texts{reuseKey: "false"}))
	assert.Equal(t, []string{"third"}, alone.Names())

	s.refuses(stream("x", "kafka://a:1/u", first.Lead().Destination.ConnectionString, nil), "in use by datastream first")
	s.refuses(stream("x", "kafka://a:1/u", "", texts{prefixKey: "first"}), "another source or destination")
	s.refuses(stream("x", "kafka://a:1/u", "", texts{groupKey: first.Lead().Metadata[groupKey]}), "one for each")
	require.ErrorContains(t, s.Update(&g, map[string]Datastream{"first": *g.Lead()}, "", 2, s.groups), "all of them")
}

func TestNoLoginOrItsRecordsReachABrokerThatOnlyTheCallerNamed(t *testing.T) {
	listed := texts{connectorKey + "whiteListedClusters": "a:1, b:1"}
	newServer(t, listed).refuses(stream("x", "kafka://a:1,other:1/t", "kafka://c:1/u", nil), "other:1 is not white-listed")
	newServer(t, listed).create(stream("x", "kafka://a:1/t", "kafka://c:1/u", nil))

	consumer := connectorKey + "consumer."
	newServer(t, withLogin(consumer, nil)).refuses(stream("x", "kafka://a:1/t", "kafka://c:1/u", nil), "consumer's login")
	s := newServer(t, withLogin(consumer, listed))
	s.refuses(stream("x", "kafka://a:1/t", "kafka://c:1/u", nil), "c:1 is not white-listed, and would get records")
	s.refuses(stream("x", "kafka://a:1/t", "kafka://b:1/u", texts{brokersKey: "c:1"}), "c:1 is not white-listed")
	s.create(stream("x", "kafka://a:1/t", "kafka://b:1/u", nil))
	newServer(t, withLogin(transportKey, nil)).refuses(stream("x", "kafka://a:1/t", "kafka://c:1/u", nil), "transport provider's login")

	s = newServer(t, withLogin(transportKey, withLogin(consumer, texts{transportKey + serversKey: "mine:2", consumer + serversKey: "mine:1"})))
	g, _ := s.create(stream("x", "kafka://other:1/t", "kafka://other:2181/chroot/u", texts{brokersKey: "other:1"}))
	translation, err := s.Translate(g)
	require.NoError(t, err)
	assert.NotContains(t, translation.Source.Text()+translation.DestinationText(), "other")
}

func TestMistakes(t *testing.T) {
	s := newServer(t, nil)
	for _, source := range []string{"", "a:1/t", "kafka://a/t", "kafka://a:0/t", "kafka://a:65536/t", "kafka://a:1", "kafka://a:1/", "kafka:///t", "kafka://u:hunter2@a:1/t", "kafka://{podName}:1/t"} {
		s.refuses(stream("x", source, "kafka://c:1/u", nil), "source.connectionString")
	}
	for reason, metadata := range map[string]texts{
		"owner": {ownerKey: " "}, "each of the partitions": {startKey: `{"0":1}`}, "must be JSON": {startKey: `{"0":1.5,"1":2}`}, startKey: {startKey: `{"0":-1,"1":2}`},
		"earliest": {resetKey: "oldest"}, pausedKey: {pausedKey: "0,1"}, tasksKey: {tasksKey: "2"},
	} {
		s.refuses(stream("x", "kafka://a:1/t", "kafka://c:1/u", metadata), reason)
	}
	s.refuses(stream("a\nb", "kafka://a:1/t", "kafka://c:1/u", nil), "control character")
	s.refuses(stream("x", "kafka://a:1/t", "kafka://c:1/$source", nil), "destination.connectionString")
	s.refuses(stream("x", "kafka://a:1/t", "kafka://a:1/t", nil), "feed itself")
	s.refuses(stream("x", "kafka://a:1/t", "", nil), "no cluster")
	for key, value := range (texts{"pausePartitionOnError": "yes", "retrySleepDurationMs": "5s", "whiteListedClusters": "a", "consumer.security.protocol": "TLS"}) {
		_, err := NewSettings(properties(texts{connectorKey + key: value}))
		assert.ErrorContains(t, err, serverPrefix+connectorKey+key+": ")
	}
}

func TestStartAndRetry(t *testing.T) {
	pipeline := func(settings, metadata texts) *config.Pipeline {
		_, p := newServer(t, settings).create(stream("x", "kafka://a:1/t", "kafka://c:1/u", metadata))
		return p
	}
	earliest := texts{connectorKey + "consumer.auto.offset.reset": "earliest"}
	assert.Equal(t, "next", pipeline(nil, nil).Source.Kafka.Start.Kind)
	assert.Equal(t, "first", pipeline(earliest, nil).Source.Kafka.Start.Kind)
	assert.Equal(t, "first", pipeline(nil, texts{resetKey: "none"}).Source.Kafka.Start.Kind)
	assert.Equal(t, "next", pipeline(earliest, texts{resetKey: "latest"}).Source.Kafka.Start.Kind)
	assert.Equal(t, map[string]int64{"t-0": 9007199254740993, "t-1": 7}, pipeline(nil, texts{resetKey: "earliest", startKey: `{"0":9007199254740993,"1":"7"}`}).Source.Kafka.Start.Offsets)
	assert.Equal(t, 5*time.Second, pipeline(nil, nil).PartitionRetry)
	assert.Equal(t, 10*time.Minute, pipeline(texts{connectorKey + "pausePartitionOnError": "true"}, nil).PartitionRetry)
}

func TestPausedPartitions(t *testing.T) {
	d := stream("x", "kafka://a:1/t", "", nil)
	for _, step := range []struct {
		numbers string
		pause   bool
		want    string
	}{{"2, 9,x", true, `{"t":["2"]}`}, {"0", true, `{"t":["0","2"]}`}, {"*", true, `{"t":["0","1","2"]}`}, {"1", false, `{"t":["0","2"]}`}, {"*", false, ""}} {
		require.NoError(t, d.PausePartitions(texts{"t": step.numbers}, step.pause, 3))
		assert.Equal(t, step.want, d.Metadata[pausedKey])
	}
	assert.ErrorContains(t, d.PausePartitions(texts{"u": "0"}, true, 3), "does not read")
}

func TestImport(t *testing.T) {
	const one = `{"name":"NAME","connectorName":"kafka","Status":"STATUS","source":{"connectionString":"kafka://a:1/NAME","partitions":2},
		"destination":{"connectionString":"kafka://c:1/NAME"},"metadata":{"owner":"me","group.id":"of-NAME","numTasks":"2"}}`
	of := func(name, status string) string {
		return strings.NewReplacer("NAME", name, "STATUS", status).Replace(one)
	}
	list := "[" + strings.Join([]string{of("a", "READY"), of("b", "READY"), of("idle", "PAUSED"), of("^bad.*", "READY")}, ",\r\n") + "]"
	streams, err := DecodeDatastreams([]byte("\ufeff" + list))
	require.NoError(t, err)
	answered, err := DecodeDatastreams([]byte(`{"elements":` + list + `,"paging":{"count":10}}`))
	require.NoError(t, err)
	require.Equal(t, streams, answered)

	imported, err := newServer(t, withLogin(transportKey, texts{transportKey + serversKey: "c:1"})).Import(t.Context(), streams, noon)
	assert.ErrorContains(t, err, `"^bad.*" is left out`)
	assert.NotContains(t, imported.Text, "hunter2")
	assert.Contains(t, imported.Text, "#   name: idle")
	require.Len(t, imported.Notes, 2)
	assert.Contains(t, imported.Text, "envRef: "+strings.Fields(imported.Notes[0])[4])
	resources, err := config.Parse("", imported.Text, "sluice", nil)
	require.NoError(t, err)
	pipelines, err := resources.Pipelines(t.Context(), nil)
	require.NoError(t, err)
	assert.Len(t, resources.Components, 3)
	require.Len(t, pipelines, 2)
	assert.Equal(t, "of-b", pipelines[1].Source.Kafka.Group)
}

func FuzzSource(f *testing.F) {
	f.Add("kafkassl://b:2, [::1]:01,a:3/t")
	f.Fuzz(func(t *testing.T, text string) {
		if address, err := parseSource(text); err == nil {
			again, err := parseSource(address.String())
			require.NoError(t, err)
			require.Equal(t, address, again)
		}
	})
}

func TestTheSchemeTurnsTLSOn(t *testing.T) {
	s := newServer(t, nil)
	g, _ := s.create(stream("x", "kafkassl://a:1/t", "kafka://c:1/u", nil))
	translation, err := s.Translate(g)
	require.NoError(t, err)
	assert.Equal(t, "certificate", translation.Source.Metadata["authType"])
	assert.Equal(t, "none", translation.Destination[0].Metadata["authType"])
}

func TestAStartPositionIsRefusedWhole(t *testing.T) {
	d := Datastream{Metadata: map[string]string{startKey: `{"0":4,"one":7}`}}
	require.ErrorContains(t, d.Fit(1), "must be JSON")
}
