package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// follower is a read-committed consumer of what is written to a topic from now on.
type follower struct{ *kgo.Client }

func (s *site) follow(ctx context.Context, t *topic) (follower, error) {
	ends, err := s.admin.ListEndOffsets(ctx, t.name)
	if err = errors.Join(err, ends.Error()); err != nil {
		return follower{}, err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(t.brokers), kgo.ConsumePartitions(ends.KOffsets()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	return follower{client}, err
}

// awaitEach reads until each number from first up to end has come, and refuses a repeat or any other.
func (f follower) awaitEach(ctx context.Context, first, end int, number func(event []byte) (int, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	seen := make([]bool, end-first)
	for missing := len(seen); missing > 0; {
		fetches := f.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("%d of %d records are missing: %w", missing, len(seen), err)
		}
		for r := range fetches.RecordsAll() {
			n, err := number(r.Value)
			if err != nil || n < first || n >= end || seen[n-first] {
				return fmt.Errorf("a repeat, or not a record that is awaited: %s", r.Value)
			}
			seen[n-first] = true
			missing--
		}
	}
	return nil
}

// orderNumber refuses an order that is not intact.
func orderNumber(event []byte) (int, error) {
	_, data, _ := bytes.Cut(event, []byte(`"data":`))
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(data, []byte(bodyStart)), []byte(","))
	n, err := strconv.Atoi(string(digits))
	if err == nil && !bytes.HasPrefix(data, appendBody(make([]byte, 0, bodyBytes), n)) {
		err = errors.New("the order was changed")
	}
	return n, err
}
