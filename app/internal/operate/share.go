package operate

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"
	"strings"
	"time"

	"sluice/app/internal/pipeline"
	"sluice/app/internal/supervisor"
	"sluice/components/wait"
)

// Each replica writes the standing of the lanes that it owns on boards in the state store.

const (
	boardVersion = 1
	// boards is few enough for many pipelines to cost few commits, and enough for each to fit a value.
	boards = 16
	// A change of state is shared within sharePoll, and one of counts within shareCounts.
	sharePoll      = time.Second
	shareCounts    = 5 * time.Second
	shareTimeout   = 10 * time.Second
	maxSharedError = 500
	// forgetAfter is when the lanes of a pipeline that this replica does not know leave a board.
	forgetAfter = 24 * time.Hour
)

// laneReport is a lane as its owner sees it.
type laneReport struct {
	laneCondition
	laneActivity
}

type laneCondition struct {
	Owner string `json:"owner"`
	pipeline.Standing
	Held map[string]pipeline.Standing `json:"held,omitempty"`
}

type laneActivity struct {
	WaitsOn     pipeline.Wait `json:"waitsOn,omitempty"`
	LastError   string        `json:"lastError,omitempty"`
	LastErrorAt time.Time     `json:"lastErrorAt,omitzero"`
	pipeline.Tally
}

func owns(lane pipeline.LaneStatus) bool { return lane.Owned && lane.Rest.State != pipeline.Standby }

func reportOf(lane pipeline.LaneStatus, replica string) laneReport {
	report := laneReport{laneCondition{Standing: lane.Rest}, laneActivity{lane.WaitsOn, lane.LastError, lane.LastErrorAt.UTC(), lane.Tally}}
	if owns(lane) {
		report.Owner = replica
	}
	// The controls already tell every replica what is paused.
	report.Held = maps.Clone(lane.Held)
	maps.DeleteFunc(report.Held, func(_ string, s pipeline.Standing) bool { return s.State == pipeline.Paused })
	return report
}

// shortened keeps both ends of each error, which name the cause and the remedy.
func (r laneReport) shortened() laneReport {
	shorten := func(text string) string {
		if len(text) > maxSharedError {
			text = text[:maxSharedError*2/3] + " … " + text[len(text)-maxSharedError/3:]
		}
		return strings.ToValidUTF8(text, "")
	}
	r.Error, r.LastError = shorten(r.Error), shorten(r.LastError)
	for partition, held := range r.Held {
		held.Error = shorten(held.Error)
		r.Held[partition] = held
	}
	return r
}

type board struct {
	Version   int                   `json:"version"`
	Pipelines map[string]boardEntry `json:"pipelines"`
}

type boardEntry struct {
	Written time.Time             `json:"written"`
	Lanes   map[string]laneReport `json:"lanes"`
}

type boardPlace struct {
	documents pipeline.Documents
	key       string
}

func boardOf(p *supervisor.Pipeline) boardPlace {
	return boardPlace{p.Documents, fmt.Sprintf("{sluice-standing}%d", crc32.ChecksumIEEE([]byte(p.Settings.Name))%boards)}
}

// decodeBoard takes what it cannot read as empty, because the owners write it all again.
func decodeBoard(value []byte) board {
	var b board
	if json.Unmarshal(value, &b) != nil || b.Version != boardVersion || b.Pipelines == nil {
		return board{boardVersion, map[string]boardEntry{}}
	}
	return b
}

type laneID struct{ pipeline, lane string }

// posting is what this replica has to say on one board.
type posting map[laneID]laneReport

type posted struct {
	posting
	at time.Time
}

func share(ctx context.Context, pipelines *supervisor.Supervisor) {
	last := map[boardPlace]posted{}
	for wait.For(ctx, sharePoll) == nil {
		wanted := postings(pipelines)
		maps.DeleteFunc(last, func(place boardPlace, _ posted) bool { return wanted[place] == nil })
		down := map[pipeline.Documents]bool{}
		for place, now := range wanted {
			before := last[place]
			due := len(now) > 0 && time.Since(before.at) >= shareCounts
			if down[place.documents] || !due && maps.EqualFunc(now, before.posting, sameCondition) {
				continue
			}
			writing, cancel := context.WithTimeout(ctx, shareTimeout)
			err := place.documents.Update(writing, place.key, func(old []byte) ([]byte, error) {
				return now.amend(old, before.posting, pipelines.Env().Replica, func(name string) bool { return pipelines.Pipeline(name) != nil })
			})
			cancel()
			if down[place.documents] = err != nil; err != nil {
				// The lanes report the outage.
				pipelines.Env().Log.Debug("could not share the standing of partitions", "error", err)
				continue
			}
			last[place] = posted{now, time.Now()}
		}
	}
}

func sameCondition(a, b laneReport) bool { return reflect.DeepEqual(a.laneCondition, b.laneCondition) }

func postings(pipelines *supervisor.Supervisor) map[boardPlace]posting {
	all := map[boardPlace]posting{}
	for _, p := range pipelines.Pipelines() {
		place := boardOf(p)
		if all[place] == nil {
			all[place] = posting{}
		}
		for _, stage := range logStages(p) {
			for _, lane := range stage.Status().Lanes {
				if owns(lane) {
					all[place][laneID{p.Settings.Name, lane.Name}] = reportOf(lane, pipelines.Env().Replica).shortened()
				}
			}
		}
	}
	return all
}

// amend gives old itself unless there is news, so that an idle replica commits nothing.
func (now posting) amend(old []byte, before posting, replica string, known func(pipeline string) bool) ([]byte, error) {
	b, changed := decodeBoard(old), false
	for name, entry := range b.Pipelines {
		count := len(entry.Lanes)
		maps.DeleteFunc(entry.Lanes, func(lane string, r laneReport) bool {
			_, owned := now[laneID{name, lane}]
			return r.Owner == replica && !owned
		})
		changed = changed || len(entry.Lanes) < count
		if len(entry.Lanes) == 0 || !known(name) && time.Since(entry.Written) > forgetAfter {
			delete(b.Pipelines, name)
		}
	}
	for id, report := range now {
		lanes := b.Pipelines[id.pipeline].Lanes
		// Two replicas that both believe they own a lane must not take turns to say so.
		if _, there := lanes[id.lane]; there && reflect.DeepEqual(report, before[id]) {
			continue
		}
		if lanes == nil {
			lanes = map[string]laneReport{}
		}
		lanes[id.lane], changed = report, true
		b.Pipelines[id.pipeline] = boardEntry{time.Now().UTC(), lanes}
	}
	if !changed {
		return old, nil
	}
	return json.Marshal(b)
}

// logStages leaves out an HTTP source, whose lanes each replica has for itself.
func logStages(p *supervisor.Pipeline) []*pipeline.Pipeline {
	if !p.Settings.Source.KeepsLog() {
		return p.Stages[1:]
	}
	return p.Stages
}
