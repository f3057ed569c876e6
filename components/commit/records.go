package commit

import "encoding/binary"

// Header is a Kafka header. A nil Value is null.
type Header = struct{ Key, Value []byte }

// ByKey as a Record's Partition places it by the murmur2 hash of its key, as Java clients do.
const ByKey = -1

// StateTopic as a Record's Topic makes it a change of state. Its Key follows the scope of the claimed
// key, and a nil Value deletes.
const StateTopic = 1<<31 - 1

// The limits of a change of state. With its scope, a key stays within the store's 8 KiB.
const (
	MaxOwnKeyBytes = 4 << 10
	MaxValueBytes  = 1_000_000
)

// Record is one Kafka record. A nil Key or Value is null, which differs from empty.
type Record struct {
	// Topic is the Index of an opened Topic.
	Topic int
	// Partition is ByKey, or a number that is taken modulo the topic's partition count.
	Partition  int32
	Time       int64 // Unix milliseconds
	Key, Value []byte
	Headers    []Header
}

// Kafka's batch header and the longest length prefixes of a record and of a header.
const (
	recordOverhead = 65 + 36
	headerOverhead = 10
)

// Size is at least what the record takes in a Kafka batch of its own, uncompressed.
func (r *Record) Size() int {
	size := recordOverhead + len(r.Key) + len(r.Value)
	for i := range r.Headers {
		size += headerOverhead + len(r.Headers[i].Key) + len(r.Headers[i].Value)
	}
	return size
}

// AppendRecord adds r to the packed records.
func AppendRecord(packed []byte, r *Record) []byte {
	packed = binary.AppendUvarint(packed, uint64(r.Topic))
	packed = binary.AppendUvarint(packed, uint64(r.Partition-ByKey)&(1<<32-1))
	packed = binary.LittleEndian.AppendUint64(packed, uint64(r.Time))
	packed = binary.AppendUvarint(packed, uint64(len(r.Headers)))
	for i := range r.Headers {
		packed = appendBytes(appendBytes(packed, r.Headers[i].Key), r.Headers[i].Value)
	}
	return appendBytes(appendBytes(packed, r.Key), r.Value)
}

// appendBytes writes the length plus one, which leaves zero for null.
func appendBytes(packed, b []byte) []byte {
	if b == nil {
		return append(packed, 0)
	}
	return append(binary.AppendUvarint(packed, uint64(len(b))+1), b...)
}

// EachRecord calls visit for each packed record. The Record and its Headers are reused from one
// call to the next; the bytes that they point to are packed's.
func EachRecord(packed []byte, visit func(*Record) error) error {
	in := reader{rest: packed}
	var r Record
	for len(in.rest) > 0 {
		r.Topic = int(in.number(1<<31 - 1))
		r.Partition = int32(int64(in.number(1<<31)) + ByKey)
		r.Time = in.time()
		r.Headers = r.Headers[:0]
		for n := in.number(uint64(len(in.rest))); n > 0 && !in.broken; n-- {
			r.Headers = append(r.Headers, Header{Key: in.bytes(), Value: in.bytes()})
		}
		r.Key, r.Value = in.bytes(), in.bytes()
		if in.broken {
			return errMalformed
		}
		if err := visit(&r); err != nil {
			return err
		}
	}
	return nil
}

type reader struct {
	rest   []byte
	broken bool
}

func (in *reader) number(most uint64) uint64 {
	n, width := binary.Uvarint(in.rest)
	if width <= 0 || n > most {
		in.broken = true
		return 0
	}
	in.rest = in.rest[width:]
	return n
}

func (in *reader) time() int64 {
	if len(in.rest) < 8 {
		in.broken = true
		return 0
	}
	millis := binary.LittleEndian.Uint64(in.rest)
	in.rest = in.rest[8:]
	return int64(millis)
}

func (in *reader) bytes() []byte {
	n := int(in.number(MaxCallBytes)) - 1
	if n < 0 {
		return nil
	}
	if n > len(in.rest) {
		in.broken = true
		return nil
	}
	b := in.rest[:n:n]
	in.rest = in.rest[n:]
	return b
}
