package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sluice/test/stack"
)

// mirrorWorker keeps its place in the group while it is frozen.
const mirrorWorker = `bootstrap.servers=%s
listeners=%s
group.id=mirror
exactly.once.source.support=enabled
key.converter=org.apache.kafka.connect.converters.ByteArrayConverter
value.converter=org.apache.kafka.connect.converters.ByteArrayConverter
header.converter=org.apache.kafka.connect.converters.ByteArrayConverter
config.storage.topic=mirror-configs
offset.storage.topic=mirror-offsets
status.storage.topic=mirror-status
config.storage.replication.factor=1
offset.storage.replication.factor=1
status.storage.replication.factor=1
offset.storage.partitions=1
status.storage.partitions=1
plugin.discovery=service_load
session.timeout.ms=1800000
rebalance.timeout.ms=1800000
`

// mirrorMaker is MirrorMaker 2's source connector in a Connect worker of its own.
type mirrorMaker struct {
	worker
	brokers string
}

func startMirrorMaker(ctx context.Context, a *arena) (*mirrorMaker, error) {
	classPath, err := stack.ClassPath(ctx, "mirror", "test/bench/mirror/pom.xml")
	if err != nil {
		return nil, err
	}
	m, properties := &mirrorMaker{worker{url: "http://" + stack.FreeAddr()}, a.Kafka.Brokers()}, filepath.Join(a.dir, "mirror.properties")
	if err := os.WriteFile(properties, fmt.Appendf(nil, mirrorWorker, m.brokers, m.url), 0o600); err != nil {
		return nil, err
	}
	// The heap and collector that Kafka's own connect-mirror-maker.sh sets.
	if m.Process, err = stack.StartProcess(stack.Command{Path: "java", LogFile: filepath.Join(a.dir, "mirror.log"), Args: []string{
		"-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
		"-cp", classPath, "org.apache.kafka.connect.cli.ConnectDistributed", properties,
	}}); err != nil {
		return nil, err
	}
	if err := m.call(ctx, http.MethodGet, "/health", nil); err != nil {
		m.Kill()
		return nil, err
	}
	m.Freeze()
	return m, nil
}

// start has it do nothing but copy: it syncs no settings, ACLs or offsets.
func (m *mirrorMaker) start(ctx context.Context, from, to string) (job, error) {
	body, err := json.Marshal(map[string]string{
		"connector.class": "org.apache.kafka.connect.mirror.MirrorSourceConnector", "topics": from, "tasks.max": "2",
		"source.cluster.alias": strings.TrimSuffix(to, "."+from), "source.cluster.bootstrap.servers": m.brokers,
		"target.cluster.alias": "target", "target.cluster.bootstrap.servers": m.brokers, "replication.factor": "1",
		"exactly.once.support": "required", "source.consumer.isolation.level": "read_committed",
		"sync.topic.configs.enabled": "false", "sync.topic.acls.enabled": "false", "emit.offset-syncs.enabled": "false",

		"source.consumer.max.poll.records": "4000", "source.consumer.max.partition.fetch.bytes": "4194304",
		"source.consumer.receive.buffer.bytes": "-1", "producer.override.send.buffer.bytes": "-1",
		"producer.override.batch.size": "1000000", "producer.override.linger.ms": "20", "producer.override.buffer.memory": "134217728",
		"producer.override.max.request.size": "4194304", "transaction.boundary": "interval", "transaction.boundary.interval.ms": "100",
		"consumer.poll.timeout.ms": "20", // The last transaction ends only after a poll.
	})
	if err != nil {
		return job{}, err
	}
	m.Thaw()
	path := "/connectors/" + to
	return job{processes: []*stack.Process{m.Process}, stop: func(ctx context.Context) error {
		defer m.Freeze()
		if err := m.call(ctx, http.MethodDelete, path, nil); err != nil {
			return err
		}
		return pause(ctx, 2*time.Second) // The tasks stop after the answer.
	}}, m.call(ctx, http.MethodPut, path+"/config", body)
}
