package saga

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/sink/function/effect"
)

// Saga is an open saga as it was last committed.
type Saga struct {
	ID     string          `json:"id"`
	Lane   string          `json:"lane"`
	State  json.RawMessage `json:"state"`
	Timers []Timer         `json:"timers"`
}

// Timer is one that has yet to fire.
type Timer struct {
	Name string          `json:"name"`
	Type string          `json:"type"`
	Due  time.Time       `json:"due"`
	Data json.RawMessage `json:"data,omitempty"`
}

// Page is the first few sagas of a listing.
type Page struct {
	Sagas []Saga `json:"sagas"`
	More  bool   `json:"more"`
}

var errEnough = errors.New("the page is full")

// List gives the first sagas whose ids begin with prefix, from the stage that keeps them. It disturbs no owner.
func List(ctx context.Context, stage *pipeline.Pipeline, prefix string, limit int) (Page, error) {
	page := Page{Sagas: []Saga{}}
	lanes, err := stage.Source.Lanes(ctx)
	if err != nil {
		return page, err
	}
	type stored struct {
		lane, key string
		value     []byte
	}
	var first []stored
	for _, lane := range lanes {
		taken := 0
		if err := stage.Store.State(stage.Scope(lane)).Scan(ctx, effect.SagaPrefix+url.QueryEscape(prefix), func(key string, value []byte) error {
			if first, taken = append(first, stored{lane.Name(), key, value}), taken+1; taken > limit {
				return errEnough
			}
			return nil
		}); err != nil && !errors.Is(err, errEnough) {
			return page, err
		}
		slices.SortFunc(first, func(a, b stored) int { return cmp.Compare(a.key, b.key) })
		first, page.More = first[:min(len(first), limit)], page.More || len(first) > limit
	}
	for _, one := range first {
		saga, err := decode(one.lane, one.key, one.value)
		if err != nil {
			return page, err
		}
		page.Sagas = append(page.Sagas, *saga)
	}
	return page, nil
}

// Find gives nil if the saga is not open.
func Find(ctx context.Context, stage *pipeline.Pipeline, id string) (*Saga, error) {
	lanes, err := stage.Source.Lanes(ctx)
	if err != nil {
		return nil, err
	}
	key := effect.SagaKey(id)
	for _, lane := range lanes {
		value, err := stage.Store.State(stage.Scope(lane)).Get(ctx, key)
		if err != nil {
			return nil, err
		}
		if value != nil {
			return decode(lane.Name(), key, value)
		}
	}
	return nil, nil
}

func decode(lane, key string, value []byte) (*Saga, error) {
	entry, err := effect.DecodeEntry(key, value)
	if err != nil {
		return nil, err
	}
	saga := &Saga{Lane: lane, State: entry.State, Timers: []Timer{}}
	for _, alarm := range entry.Alarms {
		saga.Timers = append(saga.Timers, Timer{alarm.Name, cmp.Or(alarm.Type, alarm.Name), time.UnixMilli(alarm.Due).UTC(), alarm.Data})
	}
	saga.ID, err = url.QueryUnescape(strings.TrimPrefix(key, effect.SagaPrefix))
	return saga, err
}
