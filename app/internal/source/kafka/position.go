package kafka

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/components/kafkaconf"
)

const (
	positionVersion = 1
	noEpoch         = -1
)

// mark is where one partition stands.
type mark struct {
	// offset is the next one to read.
	offset int64
	// epoch is the leader epoch of the record before it, by which a broker tells that its log was cut since.
	epoch int32
}

// entry is one partition of a position.
type entry struct {
	place
	id topicID
	mark
}

// position is where a lane resumes, in the order of its places.
type position []entry

func (p position) find(at place) (int, bool) {
	return slices.BinarySearchFunc(p, at, func(e entry, at place) int { return e.compare(at) })
}

// with gives a copy in which a partition stands at an offset.
func (p position) with(moved partition, offset int64) position {
	e := entry{moved.place, moved.id, mark{offset, noEpoch}}
	at, found := p.find(moved.place)
	if found {
		return slices.Replace(slices.Clone(p), at, at+1, e)
	}
	return slices.Insert(slices.Clone(p), at, e)
}

func (p position) sort() { slices.SortFunc(p, func(a, b entry) int { return a.compare(b.place) }) }

// String gives an id as Kafka's tools show it.
func (id topicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// encode runs for every batch, so it appends its JSON itself. A topic's name needs no escapes.
func (p position) encode() record.Position {
	out := append(make([]byte, 0, 128+24*len(p)), `{"version":1,"topics":[`...)
	for i := range p {
		e := &p[i]
		if i > 0 && e.topic == p[i-1].topic && e.id == p[i-1].id {
			out = append(out, ',')
		} else {
			if i > 0 {
				out = append(out, "}},"...)
			}
			out = append(append(append(out, `{"name":"`...), e.topic...), `","id":"`...)
			out = append(base64.RawURLEncoding.AppendEncode(out, e.id[:]), `","partitions":{`...)
		}
		out = append(strconv.AppendInt(append(out, '"'), int64(e.index), 10), `":[`...)
		out = append(strconv.AppendInt(out, e.offset, 10), ',')
		out = append(strconv.AppendInt(out, int64(e.epoch), 10), ']')
	}
	if len(p) > 0 {
		out = append(out, "}}"...)
	}
	return append(out, "]}"...)
}

type storedPosition struct {
	Version int `json:"version"`
	Topics  []struct {
		Name       string             `json:"name"`
		ID         string             `json:"id"`
		Partitions map[int32][2]int64 `json:"partitions"`
	} `json:"topics"`
}

func decodePosition(encoded record.Position) (position, error) {
	var stored storedPosition
	valid := json.Unmarshal(encoded, &stored) == nil && stored.Version == positionVersion && stored.Topics != nil
	if stored.Version > positionVersion {
		return nil, pipeline.Stop(fmt.Errorf("the stored position has version %d, and this sluice reads version %d; run the newer sluice that wrote it",
			stored.Version, positionVersion))
	}
	p := position{}
	for _, t := range stored.Topics {
		id, err := base64.RawURLEncoding.DecodeString(t.ID)
		if valid = valid && err == nil && len(id) == len(topicID{}) && kafkaconf.ValidTopic(t.Name); !valid {
			break
		}
		for index, at := range t.Partitions {
			valid = valid && index >= 0 && at[0] >= 0
			p = append(p, entry{place{t.Name, index}, topicID(id), mark{at[0], int32(at[1])}})
		}
	}
	p.sort()
	for i := 1; i < len(p); i++ {
		valid = valid && p[i].place != p[i-1].place
	}
	if !valid {
		return nil, pipeline.Stop(fmt.Errorf("the stored position %.200q is not one of Kafka topics; correct it, or give the pipeline another name", encoded))
	}
	return p, nil
}
