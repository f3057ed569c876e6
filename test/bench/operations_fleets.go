package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"sluice/test/replica"
)

// newFleet takes the body that creates the newest pipeline, which must have no spaces.
func newFleet(j installation, names []string, out, body string) fleet {
	last := names[len(names)-1]
	return fleet{installation: j, last: last, words: strings.NewReplacer(
		"$NAME", last, "$OUT", out, "$BODY", body, "$SERVER", "--server="+j.replica.URL, "$FOLDER", "--resources-path="+filepath.Join(j.dir, "resources"),
	)}
}

func startPipelines(ctx context.Context, s *site, streams []string, out string) (fleet, error) {
	letters, err := s.newTopic(ctx, 1)
	if err != nil {
		return fleet{}, err
	}
	j, err := s.install(ctx, replica.Embedded, s.newStateTopic(), s.bridges("", streams, out, "  deadLetter: {topic: "+letters.name+"}\n"))
	if err != nil {
		return fleet{}, err
	}
	return newFleet(j, streams, s.newTopicName(), ""), nil
}

func startConnectors(ctx context.Context, s *site, streams []string, out string) (fleet, error) {
	j, err := s.install(ctx, replica.Embedded, s.newStateTopic(), "")
	if err != nil {
		return fleet{}, err
	}
	body, err := json.Marshal(s.restConnector(streams[len(streams)-1], out))
	return newFleet(j, streams, out, string(body)), errors.Join(err, s.addConnectors(ctx, j, streams, out))
}

// startDatastreams gives each a source topic of its name, with one partition.
func startDatastreams(ctx context.Context, s *site, names []string, out string) (fleet, error) {
	s.topics = append(append(s.topics, names...), "sluice-datastreams", "sluice-datastreams.guard")
	created, err := s.admin.CreateTopics(ctx, 1, 1, nil, names...)
	if err = errors.Join(err, created.Error()); err != nil {
		return fleet{}, err
	}
	j, err := s.install(ctx, replica.Embedded, s.newStateTopic(), "")
	if err != nil {
		return fleet{}, err
	}
	const datastream = `{"name":%[1]q,"connectorName":"kafka","metadata":{"owner":"bench"},` +
		`"source":{"connectionString":"kafka://%[2]s/%[1]s"},"destination":{"connectionString":"kafka://%[2]s/%[3]s"}}`
	var body string
	for _, name := range names {
		body = fmt.Sprintf(datastream, name, s.Kafka.Brokers(), s.newTopicName())
		if err := (&worker{Process: j.replica.App, url: j.replica.URL}).call(ctx, http.MethodPost, "/datastream", []byte(body)); err != nil {
			return fleet{}, err
		}
	}
	return newFleet(j, names, out, body), nil
}
