package rabbitmq

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"

	streammessage "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// Options are the same for all sinks of a pipeline.
type Options struct {
	Settings *config.RabbitMQSink
	// LoadTLS may give nil.
	LoadTLS func(context.Context) (*tls.Config, error)
	// Pipeline begins the names of producers.
	Pipeline string
	// Replays says that the source gives a record the same offset each time.
	Replays bool
	// OneStampPerLog says that all records of a partition share their Stamp. Otherwise a lane is one partition.
	OneStampPerLog bool
	// Routing must change with any setting that can send a record to another stream.
	Routing string
}

// Sink is the pipeline.Sink of one lane.
type Sink struct {
	settings  *config.RabbitMQSink
	publisher *publisher
	// naming is nil if nothing tells a replay from a rewind. The broker then drops nothing.
	naming *naming

	// streams are by the name of their target.
	streams map[string][]string
	outlets map[outletKey]*outlet
	route   route
	hash    *stream.HashRoutingStrategy
	key     []byte // of the record being routed

	bytes    []byte
	messages []encoded
	sent     int64
}

type outletKey struct{ partition, log, stream string }

// route is where the records of one origin go.
type route struct {
	origin  *record.Origin
	stamp   []byte
	streams []string
	outlets map[string]*outlet
}

// NewSink connects. The sink lasts until ctx ends.
func NewSink(ctx context.Context, options *Options, session *pipeline.Session) (_ *Sink, err error) {
	s := &Sink{settings: options.Settings, streams: map[string][]string{}, outlets: map[outletKey]*outlet{}, route: route{outlets: map[string]*outlet{}}}
	s.hash = stream.NewHashRoutingStrategy(func(streammessage.StreamMessage) string { return string(s.key) })
	if options.Replays && session.State != nil {
		if s.naming, err = loadNaming(ctx, options, session); err != nil {
			return nil, err
		}
	}
	c, err := options.connect(ctx)
	if err != nil {
		return nil, advise(err)
	}
	context.AfterFunc(ctx, c.close)
	s.publisher = newPublisher(ctx, c)
	return s, nil
}

// Check tells whether a broker answers and takes the login.
func (o *Options) Check(ctx context.Context) error {
	c, err := o.connect(ctx)
	if err == nil {
		c.close()
	}
	return advise(err)
}

func (o *Options) connect(ctx context.Context) (c *connection, err error) {
	settings := o.Settings
	target := Target{
		VHost: settings.VHost, External: settings.SASLMechanism == "EXTERNAL", LoadBalancer: settings.LoadBalancer,
		Create: settings.Stream != "" && !settings.CreateStream.Disabled,
	}
	if target.TLS, err = o.LoadTLS(ctx); err != nil {
		return nil, pipeline.Stop(err)
	}
	if target.Username, err = settings.Username.Reveal(ctx); err != nil {
		return nil, err
	}
	if target.Password, err = settings.Password.Reveal(ctx); err != nil {
		return nil, err
	}
	// In any order, so that a node that cannot lead to the stream is not the only one ever tried.
	for _, i := range rand.Perm(len(settings.Addresses)) {
		target.Address = settings.Addresses[i]
		if c, err = connect(ctx, target); err == nil || pipeline.IsStop(err) {
			break
		}
	}
	return c, err
}

func advise(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrNoStream):
		err = fmt.Errorf("%w; create it, or set createStream: true", err)
	case errors.Is(err, ErrLogin):
		err = fmt.Errorf("%w; check username and password", err)
	}
	return fmt.Errorf("sink.rabbitmq: %w", err)
}

// Write implements pipeline.Sink. What it has taken is confirmed.
func (s *Sink) Write(_ context.Context, records []record.Record, effects *pipeline.Effects) (done int, err error) {
	if s.naming != nil && len(records) > 0 {
		if err := s.naming.begin(&records[0], effects); err != nil {
			return 0, err
		}
		s.route.origin = nil
	}
	for done < len(records) && err == nil {
		var n int
		n, err = s.writeRound(records[done:min(len(records), done+roundMessages)])
		done += n
	}
	if s.naming != nil && done > 0 {
		s.naming.finish(effects)
	}
	return done, err
}

func (s *Sink) writeRound(records []record.Record) (int, error) {
	n, err := s.gather(records)
	if n == 0 {
		return 0, err
	}
	switch err := s.publisher.publish(n); {
	case n == 1 && errors.Is(err, stream.FrameTooLarge):
		return 0, &pipeline.BadRecordError{Cause: fmt.Errorf(
			"as a message it comes to %d bytes, which do not fit in a frame; one holds at most 1 MiB, or less by the broker's stream.frame_max", len(s.bytes))}
	case err != nil:
		return 0, advise(err)
	}
	return n, nil
}

// gather fills a round. A message that may be too large goes alone: once a later one is in the
// stream, the broker would drop it even after the cause is gone. The error is about the next record.
func (s *Sink) gather(records []record.Record) (n int, err error) {
	s.bytes = s.bytes[:0]
	if len(s.messages) < len(records) {
		s.messages = make([]encoded, min(2*len(records), roundMessages))
	}
	for ; n < len(records) && len(s.bytes) < roundBytes; n++ {
		r, m, start := &records[n], &s.messages[n], len(s.bytes)
		grown, err := appendMessage(s.bytes, r, &s.settings.Key)
		if err != nil {
			return n, &pipeline.BadRecordError{Cause: err}
		}
		m.bytes, m.id = grown[start:], r.Offset
		doubtful := m.size() > s.publisher.fits
		if doubtful && n > 0 {
			break
		}
		to, err := s.outletOf(r)
		if err != nil {
			return 0, advise(err)
		}
		if s.naming == nil {
			m.id = s.sent
		}
		s.publisher.add(to, m)
		if s.bytes, s.sent = grown, s.sent+1; doubtful {
			return 1, nil
		}
	}
	return n, nil
}

func (s *Sink) outletOf(r *record.Record) (_ *outlet, err error) {
	route := &s.route
	if route.origin != r.Origin || !bytes.Equal(route.stamp, r.Stamp) {
		if route.streams, err = s.streamsOf(s.settings.TargetFor(r.Origin.Name)); err != nil {
			return nil, err
		}
		route.origin, route.stamp = r.Origin, append(route.stamp[:0], r.Stamp...)
		clear(route.outlets)
	}
	// Records without a key stay together, and so in order.
	name := route.streams[int(r.Origin.Index)%len(route.streams)]
	if s.key = r.Key; r.Key != nil && len(route.streams) > 1 {
		picked, _ := s.hash.Route(&s.messages[0], route.streams) // it fails only without a message
		name = picked[0]
	}
	if route.outlets[name] == nil {
		route.outlets[name], err = s.openOutlet(r, name)
	}
	return route.outlets[name], err
}

func (s *Sink) openOutlet(r *record.Record, streamName string) (_ *outlet, err error) {
	key, producerName := outletKey{stream: streamName}, ""
	if s.naming != nil {
		key.partition, key.log = r.Origin.Partition, s.naming.log(r)
	}
	if s.outlets[key] == nil {
		if s.naming != nil {
			producerName = s.naming.name(r, s.route.streams)
		}
		s.outlets[key], err = s.publisher.newOutlet(streamName, producerName)
	}
	return s.outlets[key], err
}

func (s *Sink) streamsOf(target string) (_ []string, err error) {
	switch create := s.settings.CreateStream; {
	case s.streams[target] != nil:
	case s.settings.SuperStream == "":
		s.streams[target] = []string{target}
	default:
		if create.Disabled {
			create.Partitions = 0
		}
		if s.streams[target], err = s.publisher.partitions(s.publisher.sound, target, create.Partitions); err != nil {
			return nil, fmt.Errorf("super stream %q: %w", target, err)
		}
	}
	return s.streams[target], nil
}
