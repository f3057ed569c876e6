package kafkatxn

import (
	"fmt"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/components/commit"
)

// target is a topic that a claim has opened.
type target struct {
	name       string
	limits     topicLimits
	compressor kgo.Compressor // nil for none
}

// recordSet is the records of one call as franz-go takes them. They point into the call's payload.
type recordSet struct {
	records []kgo.Record
	headers []kgo.RecordHeader
	targets []*target
}

var recordSets = sync.Pool{New: func() any { return new(recordSet) }}

// unpackRecords gives nil for no records.
func unpackRecords(packed []byte, opened func(index int) *target) (*recordSet, error) {
	if len(packed) == 0 {
		return nil, nil
	}
	set := recordSets.Get().(*recordSet)
	now := time.Now().UnixMilli()
	var to *target
	index := -1
	return set, commit.EachRecord(packed, func(r *commit.Record) error {
		if r.Topic != index {
			if index, to = r.Topic, opened(r.Topic); to == nil {
				return fmt.Errorf("a record names topic %d, which the claim has not opened", index)
			}
			if !slices.Contains(set.targets, to) {
				set.targets = append(set.targets, to)
			}
		}
		if r.Size() > to.limits.bytes {
			return &commit.TooLargeError{Topic: index, Limit: to.limits.bytes}
		}
		first := len(set.headers)
		for _, h := range r.Headers {
			// A copy of the name would be the only allocation per record.
			set.headers = append(set.headers, kgo.RecordHeader{Key: unsafe.String(unsafe.SliceData(h.Key), len(h.Key)), Value: h.Value})
		}
		set.records = append(set.records, kgo.Record{
			Topic: to.name, Partition: r.Partition, Timestamp: time.UnixMilli(to.limits.timestamp(r.Time, now)),
			Key: r.Key, Value: r.Value, Headers: set.headers[first:],
		})
		return nil
	})
}

func (s *recordSet) count() int {
	if s == nil {
		return 0
	}
	return len(s.records)
}

// recycle is only for a set whose records Kafka has all answered.
func (s *recordSet) recycle() {
	if s != nil {
		s.records, s.headers, s.targets = s.records[:0], s.headers[:0], s.targets[:0]
		recordSets.Put(s)
	}
}
