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
	eraPrefix = "era/"
	eraFormat = `{"version":1,"era":%q}`
)

func beginEra(effects *Effects, state State, partition string) {
	if state != nil {
		effects.set([]byte(eraPrefix+partition), fmt.Appendf(nil, eraFormat, rand.Text()))
	}
}

// Eras tell the eras of a lane's partitions apart.
type Eras map[string]string

// Of gives text that stays the same throughout a partition's era, and that no other era has.
func (e Eras) Of(partition string) string { return e[everyPartition] + e[partition] }

// LoadEras begins a lane's first era if need be, through commit, which is Session.Commit.
func LoadEras(ctx context.Context, state State, commit func(context.Context, func(*Effects) error) error) (Eras, error) {
	eras := Eras{}
	err := state.Scan(ctx, eraPrefix, func(key string, value []byte) error {
		eras[key[len(eraPrefix):]] = string(value)
		return nil
	})
	if err != nil || eras[everyPartition] != "" {
		return eras, err
	}
	first := fmt.Appendf(nil, eraFormat, rand.Text())
	eras[everyPartition] = string(first)
	return eras, commit(ctx, func(effects *Effects) error { return effects.Set([]byte(eraPrefix), first) })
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
