package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"sluice/test/replica"
)

func init() { addJob("replicas", onSite(measureShares)) }

const (
	sharedPartitions = 12
	ordersOfShare    = 10_000
	// sharingTime is how long replicas get to even out.
	sharingTime = 20 * time.Second
)

// measureShares adds replicas one by one. Once they have settled, each partition gets the same number of orders.
func measureShares(ctx context.Context, s *site, o options) (rows []row, _ error) {
	out, err := s.newTopic(ctx, partitions)
	if err != nil {
		return nil, err
	}
	super, streams, err := s.newSuperStream(ctx)
	if err != nil {
		return nil, err
	}
	consumer, err := s.follow(ctx, out)
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	stateTopic, pipeline := s.newStateTopic(), fmt.Sprintf(anyPipeline, super, s.streamSource("superStreams", super), out.name)
	each, sent := o.scaled(ordersOfShare), 0
	var replicas []installation
	for count := 1; count <= 3; count++ {
		added, err := s.install(ctx, replica.Embedded, stateTopic, pipeline)
		if err != nil {
			return rows, err
		}
		replicas = append(replicas, added)
		owned, err := awaitEvenShares(ctx, replicas)
		if err != nil {
			return rows, added.explain(err)
		}
		if count == 1 {
			continue
		}
		moved, err := recordsMovedBy(ctx, replicas, each*len(streams), func() error {
			return errors.Join(s.addOrders(ctx, streams, sent, each), consumer.awaitEach(ctx, sent, sent+each*len(streams), orderNumber))
		})
		if err != nil {
			return rows, added.explain(err)
		}
		sent += each * len(streams)
		rows = append(rows, row{
			job:  fmt.Sprintf("%d replicas share %d partitions of a super stream", count, len(streams)),
			ours: joinCounts(owned) + " partitions", result: joinCounts(moved) + " records",
			goal: "even", met: isEven(owned) && isEven(moved),
		})
	}
	return rows, nil
}

func (s *site) newSuperStream(ctx context.Context) (name string, streams []string, err error) {
	name = s.newName()
	if streams, err = s.newStreams(ctx, sharedPartitions, 0); err != nil {
		return "", nil, err
	}
	return name, streams, s.withChannel(func(channel *amqp091.Channel) error {
		err := channel.ExchangeDeclare(name, "direct", true, false, false, false, nil)
		for i, stream := range streams {
			err = errors.Join(err, channel.QueueBind(stream, stream, name, false, amqp091.Table{"x-stream-partition-order": i}))
		}
		return err
	})
}

func isEven(counts []int) bool { return slices.Min(counts) == slices.Max(counts) }

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

func joinCounts(counts []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(counts), "[]"), " ", " + ")
}

// awaitEvenShares gives each replica's partitions once they are even, or as they are after sharingTime.
func awaitEvenShares(ctx context.Context, replicas []installation) (owned []int, err error) {
	for began := time.Now(); time.Since(began) < sharingTime; {
		owned, err = make([]int, len(replicas)), pause(ctx, 10*pollInterval)
		for i, r := range replicas {
			var asking error
			owned[i], asking = r.running(ctx)
			err = errors.Join(err, asking)
		}
		if ctx.Err() != nil || err == nil && isEven(owned) && sum(owned) == sharedPartitions {
			break
		}
	}
	return owned, err
}

// recordsMovedBy gives what each replica commits of the records that move delivers.
func recordsMovedBy(ctx context.Context, replicas []installation, records int, move func() error) (moved []int, err error) {
	before, err := recordsCommitted(ctx, replicas)
	if err = errors.Join(err, move()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// A consumer may see a commit before its replica has counted it.
	for sum(moved) < records && err == nil {
		moved, err = recordsCommitted(ctx, replicas)
		for i := range moved {
			moved[i] -= before[i]
		}
	}
	return moved, err
}

var recordsSample = regexp.MustCompile(`(?m)^sluice_records_total\{.*\} (\S+)$`)

func recordsCommitted(ctx context.Context, replicas []installation) ([]int, error) {
	counts := make([]int, len(replicas))
	for i, r := range replicas {
		metrics, err := r.request(ctx, http.MethodGet, "/metrics", "")
		if err != nil {
			return nil, err
		}
		for _, sample := range recordsSample.FindAllSubmatch(metrics, -1) {
			n, err := strconv.ParseFloat(string(sample[1]), 64)
			if err != nil {
				return nil, err
			}
			counts[i] += int(n)
		}
	}
	return counts, nil
}
