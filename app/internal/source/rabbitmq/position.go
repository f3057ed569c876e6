package rabbitmq

import (
	"encoding/json"
	"fmt"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/source/rabbitmq/stream"
)

const positionVersion = 1

// position is where a lane resumes.
type position struct {
	// Offset is the next one to read.
	Offset int64 `json:"offset"`
	// Chunk holds Offset or lies before it. The protocol gives a stream no identity, so finding this
	// chunk again is what shows the log to be the same. It is zero if the stream was empty.
	Chunk fingerprint `json:"chunk,omitzero"`
	// NotBefore is a start time, in Unix milliseconds, that no chunk has reached yet.
	NotBefore int64 `json:"notBefore,omitzero"`
}

type fingerprint struct {
	ID   int64  `json:"id"`
	Time int64  `json:"time"`
	CRC  uint32 `json:"crc"`
}

type storedPosition struct {
	Version int `json:"version"`
	position
}

func fingerprintOf(c *stream.Chunk) fingerprint { return fingerprint{c.First, c.Time, c.CRC} }

func startOf(c *stream.Chunk) position { return position{Offset: c.First, Chunk: fingerprintOf(c)} }

// endOf takes nil for the newest chunk of an empty stream.
func endOf(c *stream.Chunk) position {
	if c == nil {
		return position{}
	}
	return position{Offset: c.End(), Chunk: fingerprintOf(c)}
}

func (p position) anchored() bool { return p.Chunk != fingerprint{} }

// rewind is the offset to subscribe at, so that the remembered chunk comes first.
func (p position) rewind() int64 {
	if p.anchored() {
		return p.Chunk.ID
	}
	return p.Offset
}

// contradictedBy reports whether another chunk has the remembered one's place.
func (p position) contradictedBy(c *stream.Chunk) bool {
	return c.First <= p.Chunk.ID && p.Chunk.ID < c.End() && p.anchored() && fingerprintOf(c) != p.Chunk
}

// missesRecordsBefore reports whether going straight on to c would pass over wanted offsets.
func (p position) missesRecordsBefore(c *stream.Chunk) bool {
	return c.First > p.Offset && c.Time >= p.NotBefore
}

func (p position) encode() record.Position {
	encoded, _ := json.Marshal(storedPosition{positionVersion, p}) // numbers always encode
	return encoded
}

func decodePosition(encoded record.Position) (position, error) {
	stored := storedPosition{position: position{Offset: -1}}
	err := json.Unmarshal(encoded, &stored)
	if stored.Version > positionVersion {
		return position{}, pipeline.Stop(fmt.Errorf("the stored position has version %d, and this sluice reads version %d: "+
			"run the newer sluice that wrote it", stored.Version, positionVersion))
	}
	if err != nil || stored.Version != positionVersion || stored.Chunk.ID < 0 || stored.Offset < stored.Chunk.ID {
		return position{}, pipeline.Stop(fmt.Errorf("the stored position %.200q is not one of a RabbitMQ stream: "+
			"replace it"+seeSettingAPosition, encoded))
	}
	return stored.position, nil
}
