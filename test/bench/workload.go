package main

import (
	"fmt"
	"strconv"
)

// The values of sink.pubsub.format.
const (
	structured = "cloudevents"
	binaryMode = "cloudevents-binary"
	raw        = "raw"
	rebus      = "rebus"
)

// workload is one job for a bridge: what the streams hold, and what is to be made of it.
type workload struct {
	name string
	// records are dealt to the streams in turn.
	records, streams int
	content          content
	headers          int
	writing          writing

	format, compression string
	link                linkKind
	atLeastOnce         bool
}

// writing is how messages reach a stream, which shapes its chunks.
type writing int

const (
	inBatches writing = iota
	inLargeBatches
	asGzipSubEntries
	oneByOneOverAMQP
)

// plainOrders is the headline's workload, of which each other one changes a single thing.
func plainOrders(records int) workload {
	return workload{records: records, streams: 1, content: orders, format: structured, compression: codecs[0]}
}

func vary(name string, records int, change func(*workload)) workload {
	w := plainOrders(records)
	w.name = name
	change(&w)
	return w
}

func withContent(name string, records int, c content) workload {
	return vary(name, records, func(w *workload) { w.content = c })
}

// workloads are by part. Each takes sluice about a second.
var workloads = map[string][]workload{
	"bodies": {
		withContent("Bodies of 20 B", 800_000, pooled(jsonType, 20, readings)),
		withContent("Bodies of 1 KB", 250_000, pooled(jsonType, 1000, readings)),
		withContent("Bodies of 64 KB", 6_000, pooled(jsonType, 64_000, readings)),
		withContent("Bodies of 900 KB", 420, pooled(jsonType, 900_000, readings)),
		withContent("Nested JSON with escapes and other scripts, 1 KB", 200_000, pooled(jsonType, 1000, nested)),
		withContent("Plain text, 1 KB", 200_000, pooled(textType, 1000, prose)),
		withContent("Binary, 1 KB", 200_000, pooled(binaryType, 1000, noise)),
		vary("30 headers", 150_000, func(w *workload) { w.headers = len(headerNames) }),
	},
	"streams": {
		vary("One message a chunk, from AMQP 0-9-1", 40_000, func(w *workload) { w.writing = oneByOneOverAMQP }),
		vary("Large chunks", 600_000, func(w *workload) { w.writing = inLargeBatches }),
		vary("Sub-entries in gzip", 500_000, func(w *workload) { w.writing = asGzipSubEntries }),
		vary("16 streams", 600_000, func(w *workload) { w.streams = 16 }),
		vary("200 streams", 1_000_000, func(w *workload) { w.streams = 200 }),
	},
	"outputs": {
		vary("Binary-mode CloudEvents", 600_000, func(w *workload) { w.format = binaryMode }),
		vary("Raw bodies", 600_000, func(w *workload) { w.format = raw }),
		vary("Rebus messages", 600_000, func(w *workload) { w.format = rebus }),
		vary("Kafka compression gzip", 200_000, func(w *workload) { w.compression = "gzip" }),
		vary("Kafka compression snappy", 600_000, func(w *workload) { w.compression = "snappy" }),
		vary("Kafka compression lz4", 600_000, func(w *workload) { w.compression = "lz4" }),
		vary("Kafka compression zstd", 600_000, func(w *workload) { w.compression = "zstd" }),
	},
	"links": {
		vary("TLS to both brokers", 600_000, func(w *workload) { w.link = overTLS }),
		vary("20 ms of round trip to each broker", 600_000, func(w *workload) { w.link = farAway }),
	},
}

// streamNames are those of a workload whose first stream is given.
func (w workload) streamNames(first string) []string {
	names := []string{first}
	for len(names) < w.streams {
		names = append(names, fmt.Sprint(first, "-", len(names)))
	}
	return names
}

// topicBytes is more than any contender writes.
func (w workload) topicBytes() int { return w.records * (w.content.size*3/2 + 40*w.headers + 500) }

var headerNames = func() (names [30]string) {
	for i := range names {
		names[i] = fmt.Sprint(latinWords[i], "-", i)
	}
	return names
}()

func headerValue(n, header int) string {
	return strconv.FormatUint(uint64(n+1)*0x9e3779b97f4a7c15>>header, 36)
}
