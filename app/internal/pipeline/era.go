package pipeline

import (
	"context"
	"crypto/rand"
	"fmt"

	"sluice/app/internal/record"
)

// An era is a stretch in which a partition's position has moved only by reading. Within one, an
// offset that comes again is a replay. After a rewind, a reset or a gap it is a record to write anew.
const (
	laneEraKey = "era"
	eraPrefix  = laneEraKey + "/"
	eraFormat  = `{"version":1,"era":%q}`
)

func beginEra(effects *Effects, state State, partition string) {
	key := eraPrefix + partition
	if partition == everyPartition {
		key = laneEraKey
	}
	if state != nil {
		effects.set([]byte(key), fmt.Appendf(nil, eraFormat, rand.Text()))
	}
}

// Eras tell the eras of a lane's partitions apart.
type Eras map[string]string

// Of gives text that stays the same throughout a partition's era, and that no other era has.
func (e Eras) Of(partition string) string { return e[everyPartition] + e[partition] }

// LoadEras begins a lane's first era if need be, through commit, which is Session.Commit.
func LoadEras(ctx context.Context, state State, commit func(context.Context, func(*Effects) error) error) (Eras, error) {
	lane, err := state.Get(ctx, laneEraKey)
	if err == nil && len(lane) == 0 {
		lane = fmt.Appendf(nil, eraFormat, rand.Text())
		err = commit(ctx, func(effects *Effects) error { return effects.Set([]byte(laneEraKey), lane) })
	}
	if err != nil {
		return nil, err
	}
	eras := Eras{everyPartition: string(lane)}
	return eras, state.Scan(ctx, eraPrefix, func(key string, value []byte) error {
		eras[key[len(eraPrefix):]] = string(value)
		return nil
	})
}

// commitAt gives Session.Commit for a session that has read nothing beyond position.
func (s *session) commitAt(position record.Position) func(context.Context, func(*Effects) error) error {
	return func(ctx context.Context, add func(*Effects) error) error {
		effects := &Effects{Position: position, room: maxTogetherBytes}
		if err := add(effects); err != nil {
			return err
		}
		return <-s.committer.Commit(ctx, effects, false)
	}
}
