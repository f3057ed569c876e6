package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

const keyPrefix = "order-"

// codecs are in the order of their numbers in a Kafka batch.
var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// audit checks that a topic holds each record of a workload once, intact, and in its stream's order within its partition.
type audit struct {
	workload
	seen    []bool
	missing int
	next    [][partitions]int // by stream
	scratch []byte
}

func newAudit(orders int) *audit { return plainOrders(orders).newAudit() }

func (w workload) newAudit() *audit {
	return &audit{workload: w, seen: make([]bool, w.records), missing: w.records, next: make([][partitions]int, w.streams)}
}

// enter gives the record's number.
func (a *audit) enter(r *kgo.Record) (int, error) {
	n, err := strconv.Atoi(string(bytes.TrimPrefix(r.Key, []byte(keyPrefix))))
	if err != nil || n < 0 || n >= len(a.seen) {
		return 0, fmt.Errorf("no record was sent with the key %q", r.Key)
	}
	next := &a.next[n%a.streams][r.Partition]
	switch a.scratch = a.content.append(a.scratch[:0], n); {
	case !a.carries(r, a.scratch) || !a.hasHeaders(r, n):
		return 0, fmt.Errorf("record %d was changed: headers %s, value %.300s", n, r.Headers, r.Value)
	case a.seen[n]:
		return 0, fmt.Errorf("record %d came twice", n)
	case n < *next:
		return 0, fmt.Errorf("record %d came after record %d", n, *next-1)
	}
	a.seen[n], *next = true, n+1
	a.missing--
	return n, nil
}

func (a *audit) carries(r *kgo.Record, body []byte) bool {
	switch {
	case a.format != structured:
		mark := map[string]string{binaryMode: "ce_id", rebus: "rbs2-msg-id", raw: "content-type"}[a.format]
		return bytes.Equal(r.Value, body) && slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == mark })
	case !bytes.HasPrefix(r.Value, []byte(`{"specversion":"1.0"`)):
		return false
	case a.content.mediaType == jsonType:
		_, data, _ := bytes.Cut(r.Value, []byte(`"data":`))
		return len(data) == len(body)+1 && bytes.HasPrefix(data, body)
	}
	var event struct {
		Data   string `json:"data"`
		Base64 []byte `json:"data_base64"`
	}
	return json.Unmarshal(r.Value, &event) == nil && event.Data+string(event.Base64) == string(body)
}

func (a *audit) hasHeaders(r *kgo.Record, n int) bool {
	found := 0
	for _, h := range r.Headers {
		if i := slices.Index(headerNames[:a.headers], h.Key); i >= 0 && string(h.Value) == headerValue(n, i) {
			found++
		}
	}
	return found == a.headers
}

// checkTerms refuses a record that was written on other terms than its rivals'.
func checkTerms(r *kgo.Record) error { return workload{compression: codecs[0]}.checkTerms(r) }

func (w workload) checkTerms(r *kgo.Record) error {
	if !r.Attrs.IsTransactional() && !w.atLeastOnce {
		return errors.New("every contender must write in transactions")
	}
	// A batch that compression would not shrink may go without.
	if codec := codecs[r.Attrs.CompressionType()]; codec != w.compression && (codec != codecs[0] || r.Offset == 0) {
		return fmt.Errorf("its compression is %s, not %s", codec, w.compression)
	}
	return nil
}
