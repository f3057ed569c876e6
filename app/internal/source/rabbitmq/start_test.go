package rabbitmq

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

func TestStarts(t *testing.T) {
	t.Parallel()
	checkStarts(t, sharedBroker(t))
}

// checkStarts resolves each start on an idle stream, and reads only after more has been published.
func checkStarts(t *testing.T, b broker) {
	name, empty, tracked := b.newStream(), b.newStream(), b.newStream()
	b.publish(name, numbered("m", 0, 5))
	time.Sleep(5 * time.Millisecond)
	between := time.Now()
	b.publish(name, numbered("m", 5, 10), numbered("m", 10, 15))
	for range 3 {
		b.track(name) // offsets 15 to 17
		b.track(tracked)
	}
	time.Sleep(5 * time.Millisecond)
	late := numbered("m", 18, 22)

	cases := []struct {
		stream string
		start  config.Start
		offset int64
		want   []string
	}{
		{name, config.Start{Kind: "first"}, 0, slices.Concat(numbered("m", 0, 15), late)},
		{name, config.Start{Kind: "last"}, 10, slices.Concat(numbered("m", 10, 15), late)},
		{name, config.Start{Kind: "next"}, 18, late},
		{name, config.Start{Kind: "offset", Offset: 7}, 7, slices.Concat(numbered("m", 7, 15), late)},
		{name, config.Start{Kind: "offset", Offset: 16}, 16, late},
		{name, config.Start{Kind: "offset", Offset: 20}, 20, late[2:]},
		{name, config.Start{Kind: "time", Time: time.Unix(-5, 0)}, 0, slices.Concat(numbered("m", 0, 15), late)},
		{name, config.Start{Kind: "time", Time: between}, 5, slices.Concat(numbered("m", 5, 15), late)},
		{name, config.Start{Kind: "time", Time: time.Now()}, 18, late},
		{name, config.Start{Kind: "time", Time: time.Now().Add(time.Hour)}, 18, nil},
		{empty, config.Start{Kind: "first"}, 0, late},
		{empty, config.Start{Kind: "last"}, 0, late},
		{empty, config.Start{Kind: "next"}, 0, late},
		{empty, config.Start{Kind: "offset", Offset: 3}, 3, late[3:]},
		{empty, config.Start{Kind: "time", Time: between}, 0, late},
		{tracked, config.Start{Kind: "first"}, 0, late},
		{tracked, config.Start{Kind: "last"}, 3, late},
		{tracked, config.Start{Kind: "next"}, 3, late},
	}
	lanes, positions := make([]pipeline.Lane, len(cases)), make([]record.Position, len(cases))
	for i, c := range cases {
		settings := b.settings(c.stream)
		settings.Start = c.start
		lanes[i] = newLane(t, settings)
		positions[i] = startOfLane(t, lanes[i])
		at, err := decodePosition(positions[i])
		require.NoError(t, err)
		require.Equal(t, c.offset, at.Offset, "case %d", i)
		require.Equal(t, c.stream != empty, at.anchored(), "case %d", i)
		require.Equal(t, map[string]int64{name: 18, tracked: 3}[c.stream], endOfLane(t, lanes[i]), "case %d", i)
	}
	for _, stream := range []string{name, empty, tracked} {
		b.publish(stream, late)
	}
	for i, c := range cases {
		require.Equal(t, c.want, readRest(t, lanes[i], positions[i]).bodies(), "case %d", i)
	}
}

func TestStartInTheFutureSkipsUntilThen(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newStream()
	settings := b.settings(name)
	settings.Start = config.Start{Kind: "time", Time: time.Now().Add(time.Hour)}
	l := newLane(t, settings)
	start := startOfLane(t, l)
	b.publish(name, []string{"early"})
	early := readRest(t, l, start)
	require.Empty(t, early.records)

	at, err := decodePosition(early.position)
	require.NoError(t, err)
	require.Equal(t, settings.Start.Time.UnixMilli(), at.NotBefore)

	b.publish(name, []string{"still early"})
	time.Sleep(5 * time.Millisecond)
	at.NotBefore = time.Now().UnixMilli() // the hour has passed
	b.publish(name, []string{"due"})
	due := readRest(t, l, at.encode())
	require.Equal(t, []string{"due"}, due.bodies())
	require.NotContains(t, string(due.position), "notBefore")
}
