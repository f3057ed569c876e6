package rabbitmq

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/test/stack"
)

func TestRabbitMQ310(t *testing.T) {
	t.Parallel()
	server := startBroker(t, stack.RabbitMQOptions{Version: stack.RabbitMQ310})
	for name, check := range map[string]func(*testing.T, broker){
		"starts":           checkStarts,
		"recreation":       checkRecreation,
		"codecs":           checkCodecs,
		"AMQP 0-9-1":       checkAMQP091,
		"no elections":     checkNoElections,
		"lacking features": checkLackingFeatures,
	} {
		t.Run(name, func(t *testing.T) { check(t, connect(t, server)) })
	}
}

func checkNoElections(t *testing.T, b broker) {
	var log strings.Builder
	s := New(b.settings(b.newStream()), "test", slog.New(slog.NewTextHandler(&log, nil)))
	defer s.Close()
	for range 2 {
		owned, release, err := onlyLane(t, s).Acquire(testContext(t), func() {})
		require.NoError(t, err)
		require.NoError(t, owned.Err())
		defer release()
	}
	require.Equal(t, 1, strings.Count(log.String(), "rely on fencing"))
}

func checkLackingFeatures(t *testing.T, b broker) {
	settings := b.settings(b.newStream())
	settings.Filter = &config.Filter{Values: []string{"a"}}
	requireStop(t, startError(t, settings), "filter needs RabbitMQ 3.13", "3.10")

	settings = b.settings()
	settings.SuperStreams = []string{"clicks"}
	_, err := newSource(t, settings).Lanes(testContext(t))
	requireStop(t, err, "superStreams needs RabbitMQ 3.11", "3.10")
}
