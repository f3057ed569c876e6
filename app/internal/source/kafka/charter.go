package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/fnv"

	"sluice/app/internal/pipeline"
)

const charterVersion = 1

// charter is what is fixed when a pipeline first runs.
type charter struct {
	Version int `json:"version"`
	// ID tells the offsets that this pipeline has mirrored to the group from those of anyone else.
	ID    string `json:"id"`
	Lanes int    `json:"lanes"`
	// Partitions counts those that each topic had. Only they begin at the configured start.
	Partitions map[string]int32 `json:"partitions"`
}

// loadCharter stores one for these topics, unless there is one.
func (s *Source) loadCharter(ctx context.Context, topics map[string]topic) (*charter, error) {
	lanes := cmp.Or(s.settings.Lanes, defaultLanes)
	fresh := &charter{Version: charterVersion, ID: rand.Text(), Lanes: lanes, Partitions: map[string]int32{}}
	for name, t := range topics {
		fresh.Partitions[name] = int32(len(t.partitions))
	}
	if s.options.Documents == nil {
		return fresh, nil
	}
	var stored []byte
	if err := s.options.Documents.Update(ctx, s.options.CharterKey, func(old []byte) (_ []byte, err error) {
		if stored = old; old == nil {
			stored, err = json.Marshal(fresh)
		}
		return stored, err
	}); err != nil {
		return nil, err
	}
	c := new(charter)
	if json.Unmarshal(stored, c) != nil || c.Version != charterVersion || c.Lanes < 1 {
		return nil, pipeline.Stop(fmt.Errorf("the state key %s is not of version %d; run the sluice that wrote it", s.options.CharterKey, charterVersion))
	}
	if c.Lanes != lanes {
		s.options.Log.Warn("keeping the number of lanes that the pipeline began with, because positions are stored by lane", "lanes", c.Lanes, "setting", lanes)
	}
	return c, nil
}

// laneOf must never change: positions are stored by lane. The hash spreads topics of few partitions.
func (c *charter) laneOf(topic string, index int32) int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(topic)) // it never fails
	return int((uint64(hash.Sum32()) + uint64(index)) % uint64(c.Lanes))
}

func (c *charter) had(p partition) bool { return p.index < c.Partitions[p.topic] }

// signature is the metadata of each mirrored offset.
func (c *charter) signature() string { return "sluice:" + c.ID }
