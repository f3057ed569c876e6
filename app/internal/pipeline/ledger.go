package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

const (
	ledgerKey     = "done"
	ledgerVersion = 1
	// everyPartition is no partition's name.
	everyPartition = ""
)

// ledger remembers the records beyond the position that a Worker has finished, so that their
// effects count once even if the next session reads them again.
type ledger struct {
	pages           map[string]*page // by partition
	changed, stored bool
}

// page says that all records below high are finished, but for those that it lists.
type page struct {
	high int64
	// read is the offset after the last record that this session has read.
	read int64
	// open were read by this session, and inherited are yet to be. Both ascend.
	open      []openRecord
	inherited []int64
}

type openRecord struct {
	offset   int64
	finished bool
}

type storedLedger struct {
	Version    int                   `json:"version"`
	Partitions map[string]storedPage `json:"partitions"`
}

type storedPage struct {
	High int64 `json:"high"`
	// Unfinished are offsets, each given as its distance from the one before.
	Unfinished []int64 `json:"unfinished,omitempty"`
}

// loadLedger gives an empty ledger if state is nil.
func loadLedger(ctx context.Context, state State) (*ledger, error) {
	l := &ledger{pages: map[string]*page{}}
	if state == nil {
		return l, nil
	}
	value, err := state.Get(ctx, ledgerKey)
	if err != nil || len(value) == 0 {
		return l, err
	}
	var stored storedLedger
	if json.Unmarshal(value, &stored) != nil || stored.Version != ledgerVersion {
		return nil, Stop(fmt.Errorf("the stored list of finished records is not of version %d; run the sluice that wrote it", ledgerVersion))
	}
	for partition, p := range stored.Partitions {
		for i := 1; i < len(p.Unfinished); i++ {
			p.Unfinished[i] += p.Unfinished[i-1]
		}
		l.pages[partition] = &page{high: p.High, inherited: p.Unfinished}
	}
	l.stored = true
	return l, nil
}

// admit reports whether a record that has just been read is still to be done.
func (l *ledger) admit(partition string, offset int64) bool {
	p := l.pages[partition]
	if p == nil {
		p = new(page)
		l.pages[partition] = p
	}
	p.read = offset + 1
	at, unfinished := slices.BinarySearch(p.inherited, offset)
	if unfinished {
		at++
	}
	p.inherited = p.inherited[at:]
	if offset < p.high && !unfinished {
		l.changed = true
		return false
	}
	p.open = append(p.open, openRecord{offset: offset})
	return true
}

func (l *ledger) finish(partition string, offset int64) {
	p := l.pages[partition]
	at, _ := slices.BinarySearchFunc(p.open, offset, func(r openRecord, offset int64) int { return cmp.Compare(r.offset, offset) })
	p.open[at].finished = true
	p.high, l.changed = max(p.high, offset+1), true
}

func (l *ledger) forget(partition string) {
	if partition == everyPartition {
		clear(l.pages)
	}
	delete(l.pages, partition)
	l.changed = true
}

// save keeps every page while any record is open, because the position stands before that one in
// the lane's order, and so perhaps before finished records of other partitions.
func (l *ledger) save(effects *Effects) {
	if !l.changed {
		return
	}
	stored, needed := storedLedger{ledgerVersion, map[string]storedPage{}}, false
	for partition, p := range l.pages {
		p.open = slices.DeleteFunc(p.open, func(r openRecord) bool { return r.finished })
		needed = needed || len(p.open) > 0 || p.read < p.high
		stored.Partitions[partition] = storedPage{p.high, p.unfinished()}
	}
	var value []byte
	if needed {
		value, _ = json.Marshal(stored) // numbers always encode
	}
	if needed || l.stored {
		effects.set([]byte(ledgerKey), value)
	}
	l.changed, l.stored = false, needed
}

func (p *page) unfinished() (distances []int64) {
	var last int64
	add := func(offset int64) { distances, last = append(distances, offset-last), offset }
	for _, r := range p.open {
		if r.offset >= p.high {
			break
		}
		add(r.offset)
	}
	for _, offset := range p.inherited {
		add(offset)
	}
	return distances
}
