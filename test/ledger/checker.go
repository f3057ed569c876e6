package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Checker follows a topic of structured events as a read-committed consumer.
type Checker struct {
	client *kgo.Client
	topic  string

	mu   sync.Mutex
	book book
	next map[int32]int64
}

// Follow reads an existing topic from its start until Close.
func Follow(brokers, topic string) (*Checker, error) {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(200*time.Millisecond),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.RequestTimeoutOverhead(3*time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
	)
	if err != nil {
		return nil, err
	}
	c := &Checker{client: client, topic: topic, book: book{accounts: map[string]*account{}}, next: map[int32]int64{}}
	go c.follow()
	return c, nil
}

func (c *Checker) follow() {
	for {
		// Errors are faults that the client retries. A record that it never gets counts as lost.
		fetches := c.client.PollFetches(context.Background())
		if fetches.IsClientClosed() {
			return
		}
		now := time.Now()
		c.mu.Lock()
		for r := range fetches.RecordsAll() {
			c.next[r.Partition] = r.Offset + 1
			if !r.Attrs.IsControl() {
				c.book.enter(r.Partition, r.Value, now)
			}
		}
		c.mu.Unlock()
		time.Sleep(20 * time.Millisecond) // Fewer, larger fetches spare the brokers.
	}
}

// Close stops reading.
func (c *Checker) Close() { c.client.Close() }

// Reached gives the number after the highest of a stream that has come.
func (c *Checker) Reached(stream string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a := c.book.accounts[stream]; a != nil {
		return len(a.identities)
	}
	return 0
}

// Doubled gives how many records have come again so far.
func (c *Checker) Doubled() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.book.report.Doubled
}

// Await waits until a stream's message count-1, or a later one, has come.
func (c *Checker) Await(ctx context.Context, stream string, count int) error {
	return poll(ctx, func() error {
		if reached := c.Reached(stream); reached < count {
			return fmt.Errorf("stream %s is stuck at %d of %d", stream, reached, count)
		}
		return nil
	})
}

// Finish reads to the end of the topic, whose writers must have stopped or be idle.
func (c *Checker) Finish(ctx context.Context, publishers ...*Publisher) (Report, error) {
	published := map[string]int{}
	for _, p := range publishers {
		published[p.Stream] = p.Sent()
	}
	err := poll(ctx, func() error {
		ends, err := kadm.NewClient(c.client).ListEndOffsets(ctx, c.topic)
		if err = errors.Join(err, ends.Error()); err != nil {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		for partition, end := range ends[c.topic] {
			if c.next[partition] < end.Offset {
				return fmt.Errorf("partition %d is read to %d of %d", partition, c.next[partition], end.Offset)
			}
		}
		return nil
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.book.close(published), err
}

func poll(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
