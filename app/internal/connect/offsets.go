package connect

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"sluice/app/internal/config"
)

// Offsets is the body of /connectors/NAME/offsets. A source's offset is the last that it has
// delivered, and a sink's the next to read.
type Offsets struct {
	Offsets []Offset `json:"offsets"`
}

// Offset is one partition's.
type Offset struct {
	Partition map[string]any     `json:"partition"`
	Offset    map[string]*Number `json:"offset"`
}

// Number is an offset, which a caller may send in quotes.
type Number int64

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(data []byte) error {
	var text Scalar
	if err := text.UnmarshalJSON(data); err != nil {
		return err
	}
	parsed, err := strconv.ParseInt(string(text), 10, 63)
	if *n = Number(parsed); err != nil || parsed < -1 {
		return errors.New("an offset is a whole number from 0, or -1 for a source that is to read offset 0")
	}
	return nil
}

// OffsetsOf takes the next offset of each of a connector's partitions. kind is Source or Sink.
func OffsetsOf(kind string, next map[string]int64) Offsets {
	all := []Offset{}
	for _, partition := range slices.Sorted(maps.Keys(next)) {
		topic, number, _ := config.SplitPartition(partition)
		switch offset := Number(next[partition]); {
		case kind == Sink:
			all = append(all, Offset{map[string]any{"kafka_topic": topic, "kafka_partition": number}, map[string]*Number{"kafka_offset": &offset}})
		case offset > 0:
			all = append(all, sourceOffset(partition, next[partition]))
		}
	}
	return Offsets{all}
}

func sourceOffset(stream string, next int64) Offset {
	return Offset{map[string]any{"queue": stream}, map[string]*Number{"offset": new(Number(next - 1))}}
}

// Next gives the next offset of each partition, or nil for one that is to be reset.
func (o Offsets) Next(kind string) (map[string]*int64, error) {
	next := map[string]*int64{}
	for _, one := range o.Offsets {
		partition, _ := one.Partition["queue"].(string)
		member, ahead := "offset", Number(1)
		if kind == Sink {
			topic, number := one.Partition["kafka_topic"], one.Partition["kafka_partition"]
			if topic == nil || number == nil {
				return nil, errors.New("the partition of a sink's offset must have the keys kafka_topic and kafka_partition")
			}
			partition, member, ahead = fmt.Sprintf("%v-%v", topic, number), "kafka_offset", 0
		}
		switch {
		case partition == "":
			return nil, errors.New("the partition of a source's offset must have the key queue")
		case one.Offset == nil:
			next[partition] = nil
		case one.Offset[member] == nil:
			return nil, fmt.Errorf("an offset must be null or have the key %s", member)
		default:
			next[partition] = new(int64(*one.Offset[member] + ahead))
		}
	}
	return next, nil
}
