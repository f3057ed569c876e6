// Package record defines what flows through a pipeline. It imports nothing of sluice's.
package record

// Header is a name and its value. A nil Value is null, which differs from empty.
// It is an alias so that packages outside the app can take a []Header without a copy.
type Header = struct{ Key, Value []byte }

// Origin names the log that a record came from. Records of one log share one Origin.
type Origin struct {
	// Name is what $source stands for: the stream, super stream or topic.
	Name string
	// Partition is what users call this log in status, errors and commands: the stream, or topic-N.
	Partition string
	// Index is not negative and stays the same for this log. Modulo a topic's partition count,
	// it places records that are not placed by key.
	Index int32
	// Siblings is how many partitions Name has, if a copy should have as many; else zero.
	Siblings int32
	// Compacted says that Name keeps only the last record of each key.
	Compacted bool
	// URI is the CloudEvents source. It holds no address, so it survives a move of the broker.
	URI string
	// EventType is the CloudEvents type when the pipeline sets none.
	EventType string
}

// Record is one message. Its slices point into its Batch and are valid until that is refilled.
type Record struct {
	Origin *Origin
	Offset int64
	// Stamp tells this record from any other that had the same Origin.URI and Offset, as in a
	// recreated stream. A replay repeats it. It holds only ASCII letters, digits and hyphens.
	Stamp []byte
	// Time is when the message was created, else written, in Unix milliseconds.
	Time int64
	// Key and Value are nil when absent, which differs from empty.
	Key, Value  []byte
	ContentType []byte
	Headers     []Header
	// Attributes are set if the message is a binary-mode CloudEvent: its attributes in their
	// canonical string form, named without the protocol's prefix. They are not also in Headers.
	Attributes []Header
	// BareAttributes is how many of the first Attributes were JSON booleans or integers, not strings.
	BareAttributes uint8
	// Fault marks a bad record: the source could not read it. Value then holds the bytes as stored.
	Fault error
	// Decoded is set for a sink that takes values in place of bytes.
	Decoded *Decoded
	// Original is the record of which this one is a transformed copy, if it is one. See AsRead.
	Original *Record
}

// Annotated is a Fault that has more to tell a dead letter's reader.
type Annotated interface {
	error
	Headers() []Header
}

// Position is where a lane resumes: JSON with a version, which only its source can read.
type Position []byte

// Offsets gives the next offset to read for each partition of a lane.
type Offsets map[string]int64

// Batch is a run of records in order. It may hold none and still move the position.
type Batch interface {
	Records() []Record
	// PositionAfter is where to resume once the first n records are done. With n equal to
	// len(Records()) it also passes whatever the source skipped after the last of them.
	PositionAfter(n int) Position
	// Release hands the memory back to the source. It may be called from any goroutine.
	Release()
}
