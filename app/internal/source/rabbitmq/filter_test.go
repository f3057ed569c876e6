package rabbitmq

import (
	"math"
	"testing"

	officialamqp "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	official "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
)

func inRegion(region, body string) message.StreamMessage {
	m := officialamqp.NewMessage([]byte(body))
	m.ApplicationProperties = map[string]any{"region": region}
	return m
}

func filterBy(value official.FilterValue) *official.ProducerOptions {
	return official.NewProducerOptions().SetFilter(official.NewProducerFilter(value))
}

func regionOf(m message.StreamMessage) string { return m.GetApplicationProperties()["region"].(string) }

func (b broker) laneForEurope(name string, matchUnfiltered bool) pipeline.Lane {
	settings := b.settings(name)
	settings.Filter = &config.Filter{Values: []string{"de", "fr"}, Property: "region", MatchUnfiltered: matchUnfiltered}
	return newLane(b.t, settings)
}

func TestFilter(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newStream()
	p := b.publisher(name, filterBy(regionOf))
	defer p.close()
	p.send(inRegion("us", "0"))
	p.send(inRegion("de", "1"), inRegion("us", "2"), inRegion("fr", "3"))
	p.send(inRegion("us", "4"), inRegion("us", "5"))
	b.publish(name, []string{"unfiltered"})
	p.send(inRegion("fr", "7"))
	b.track(name)
	p.send(inRegion("us", "9"), inRegion("us", "10"))

	l := b.laneForEurope(name, false)
	read := readAll(t, l)
	require.Equal(t, []int64{1, 3, 7}, read.offsets())
	require.EqualValues(t, 11, offsetOf(t, read.position), "the filtered tail is passed")
	require.Equal(t, []string{"1", "3", "unfiltered", "7"}, readAll(t, b.laneForEurope(name, true)).bodies())

	r := open(t, l, read.position)
	p.send(inRegion("us", "11"))
	require.Empty(t, readTo(t, r, 12).records)
	p.send(inRegion("de", "12"))
	require.Equal(t, []string{"12"}, readTo(t, r, 13).bodies())
}

func TestFilterValuesThatNoMessageHoldsStopTheLane(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newStream()
	p := b.publisher(name, filterBy(regionOf))
	defer p.close()
	p.send(inRegion("de", "wanted"))
	settings := b.settings(name)
	settings.Filter = &config.Filter{Values: []string{"de"}}
	l := newLane(t, settings)
	_, err := open(t, l, startOfLane(t, l)).Read(testContext(t), batchBytes)
	require.True(t, pipeline.IsStop(err))
	require.ErrorContains(t, err, "set filter.property")
}

// The publisher lies to the broker here, so a record is missing only if the broker held it back.
func TestFilterRunsOnTheBroker(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newStream()
	p := b.publisher(name, filterBy(func(message.StreamMessage) string { return "us" }))
	defer p.close()
	p.send(inRegion("de", "mislabelled"))
	l := b.laneForEurope(name, false)
	require.Empty(t, readAll(t, l).records)

	l.(*lane).scanTimedOut.Store(true)
	require.Len(t, readAll(t, l).records, 1)
	require.Empty(t, readAll(t, l).records, "the broker's filter is off for one reader only")
}

func TestFilterLosesNothingUnderLivePublishing(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newStream()
	l := b.laneForEurope(name, false)
	r := open(t, l, startOfLane(t, l))
	const total = 1000
	hauled := make(chan haul, 1)
	go func() {
		read, err := tryReadTo(t, r, total)
		assert.NoError(t, err)
		hauled <- read
	}()
	p := b.publisher(name, filterBy(regionOf))
	defer p.close()
	var want []int64
	for offset := range int64(total) {
		region := "us"
		if offset%131 == 1 {
			region, want = "de", append(want, offset)
		}
		p.send(inRegion(region, "m"))
	}
	read := receive(t, hauled)
	require.Equal(t, want, read.offsets())
	require.EqualValues(t, total, offsetOf(t, read.position))
}

func TestFilterDoesNotHideRetention(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name := b.newShortStream()
	p := b.publisher(name, filterBy(regionOf))
	defer p.close()
	p.send(inRegion("de", "first"))
	l := b.laneForEurope(name, true)
	stalled := open(t, l, startOfLane(t, l))
	b.overflow(name, 70)
	read, err := tryReadTo(t, stalled, math.MaxInt64)
	require.Greater(t, offsetOf(t, requireGap(t, err).Resume), offsetOf(t, read.position))
}
