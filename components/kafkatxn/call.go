package kafkatxn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/dapr/components-contrib/pubsub"
	"github.com/dapr/components-contrib/state"
	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/components/buffers"
	"sluice/components/commit"
)

// setCall serves a commit.Call that came by SaveState.
func (s *Store) setCall(ctx context.Context, req *state.SetRequest) error {
	payload, _ := req.Value.([]byte)
	return s.host.serveCall(ctx, req.Metadata, payload, commit.KindClaim, func(ctx context.Context, call *commit.Call) error {
		claimed := change{key: req.Key, entry: entry{etag: call.Claim}}
		if err := claimed.checkLimits(); err != nil {
			return commit.Refuse(err)
		}
		if err := s.scopes.submit(&write{ctx: ctx, claim: true, changes: []change{claimed}})(); err != nil {
			return err
		}
		s.host.remember(call.Claim, newClaim(s, req.Key))
		return nil
	})
}

// publishCall serves a commit.Call that came by PublishEvent.
func (p *PubSub) publishCall(ctx context.Context, req *pubsub.PublishRequest) error {
	return p.host.serveCall(ctx, req.Metadata, req.Data, commit.KindOpen, func(ctx context.Context, call *commit.Call) error {
		c, err := p.host.claimOf(call)
		if err != nil {
			return err
		}
		if call.Topic == nil {
			return errors.New("the call names no topic to open")
		}
		// The request's topic is the one that daprd has checked and prefixed.
		to, err := p.openTarget(ctx, c.store.log, req.Topic, call.Topic)
		if err != nil {
			return explain(err, topicResource(req.Topic))
		}
		c.open(call.Topic.Index, to)
		return nil
	})
}

// serveCall serves commits, which either component takes, and hands the one other kind to serve.
func (h *Host) serveCall(ctx context.Context, metadata map[string]string, payload []byte, other commit.Kind, serve func(context.Context, *commit.Call) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if metadata[commit.MetadataKey] == commit.EncodingS2 {
		if payload, err = decompress(payload); err != nil {
			return err
		}
		defer func() {
			if err == nil {
				buffers.Put(payload)
			}
		}()
	}
	call, err := commit.Unpack(payload)
	switch {
	case err != nil:
		return err
	case call.Claim == absent:
		return errors.New("the call names no claim")
	case call.Kind == other:
		return serve(ctx, call)
	case call.Kind != commit.KindCommit:
		return fmt.Errorf("this component does not take calls of kind %q", call.Kind)
	}
	c, err := h.claimOf(call)
	if err != nil {
		return err
	}
	return c.commit(ctx, call)
}

func decompress(block []byte) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if size > commit.MaxCallBytes {
		return nil, refusef("a call of %d bytes is over the limit of %d", size, commit.MaxCallBytes)
	}
	return s2.Decode(buffers.Get(size), block)
}

func (h *Host) claimOf(call *commit.Call) (*claim, error) {
	if c := h.claim(call.Claim); c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("%w the key was claimed again, the component was reloaded, or another process serves the state store", commit.ErrFenced)
}

func (p *PubSub) openTarget(ctx context.Context, log *stateLog, name string, wanted *commit.Topic) (*target, error) {
	if name == log.settings.Topic || name == guardTopic(log.settings.Topic) {
		return nil, refusef("topic %q belongs to the state store; publish to another", name)
	}
	ours, err := clusterID(ctx, p.client)
	theirs, theirErr := clusterID(ctx, log.client)
	if err = cmp.Or(err, theirErr); err != nil {
		return nil, err
	}
	if ours != theirs {
		return nil, refusef("the pubsub is on Kafka cluster %s and the state store on %s, so no transaction covers both; give them the same brokers", ours, theirs)
	}
	if err := provideTopic(ctx, p.client, name, wanted); err != nil {
		return nil, err
	}
	to := &target{name: name, minPartitions: int(wanted.MinPartitions), warnOfAge: sync.OnceFunc(func() {
		p.host.log.Warn("records are older than the topic's retention.ms, so Kafka may delete them within minutes; raise it", "topic", name)
	})}
	if to.limits, err = describeLimits(ctx, p.client, name); err != nil {
		return nil, err
	}
	if most := p.settings.MaxMessageBytes; most > 0 {
		to.limits.bytes = min(to.limits.bytes, most)
	}
	to.compressor, err = kgo.DefaultCompressor(p.settings.Compression)
	return to, err
}
