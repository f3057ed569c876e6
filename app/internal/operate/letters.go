package operate

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/supervisor"
)

const redrivePurpose = "redrive"

// Letter is a bad record that was put aside. Topic, Partition and Offset are the letter's own.
type Letter struct {
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Time      time.Time `json:"time"`
	Error     string    `json:"error"`
	Truncated bool      `json:"truncated,omitempty"`
	Redriven  bool      `json:"redriven"`
	Record    Record    `json:"record"`
}

// Letters are what ListLetters found.
type Letters struct {
	Letters []Letter `json:"letters"`
}

// ListLetters gives a pipeline's newest dead letters, oldest first.
func (o *Operator) ListLetters(ctx context.Context, name string, count int) (Letters, error) {
	count, err := checkCount(count)
	if err != nil {
		return Letters{}, err
	}
	p, err := o.find(name)
	if err != nil {
		return Letters{}, err
	}
	spans, closeTopics, err := openLetterTopics(ctx, p)
	if err != nil {
		return Letters{}, err
	}
	defer closeTopics()
	all := []Letter{}
	redrives := &pipeline.Pipeline{Name: jobName(name, redrivePurpose), Store: p.Stages[0].Store}
	for _, s := range spans {
		letters, err := newestLetters(ctx, s, p.Settings, count)
		if err != nil {
			return Letters{}, err
		}
		_, redriven, err := stored(ctx, redrives, s)
		if err != nil {
			return Letters{}, err
		}
		for i := range letters {
			letters[i].Redriven = letters[i].Offset < redriven[s.name]
		}
		all = append(all, letters...)
		slices.SortStableFunc(all, func(a, b Letter) int { return a.Time.Compare(b.Time) })
		all = all[max(len(all)-count, 0):]
	}
	return Letters{all}, nil
}

// newestLetters reads ever longer stretches back from the end, as markers and other pipelines' letters take offsets too.
func newestLetters(ctx context.Context, whole *span, settings *config.Pipeline, count int) (newest []Letter, err error) {
	topic, number, _ := config.SplitPartition(whole.name)
	for until, length := whole.end, int64(4*count); until > whole.start && len(newest) < count; length *= 4 {
		s := &span{partition: whole.partition, end: until}
		until = max(until-length, whole.start)
		if s.from, s.start, err = s.locate(ctx, place{Target: pipeline.Target{Offset: until}}); err != nil {
			return nil, err
		}
		var found []Letter
		if err := s.each(ctx, readBytes, func(r *record.Record) bool {
			if l, ok := openLetter(r, settings); ok {
				_, truncated := l.about[truncatedHeader]
				found = append(found[max(len(found)-count+1, 0):], Letter{
					Topic: topic, Partition: number, Offset: r.Offset, Time: viewTime(r.Time),
					Error: l.about[errorHeader], Truncated: truncated, Record: viewRecord(&l.original, answerBytes/count),
				})
			}
			return true
		}); err != nil {
			return nil, err
		}
		newest = append(found, newest...)
	}
	return newest, nil
}

// openLetterTopics gives all that the pipeline's dead letter topics hold now.
func openLetterTopics(ctx context.Context, p *supervisor.Pipeline) (_ []*span, closeTopics func(), _ error) {
	dead := p.Settings.DeadLetter
	if dead == nil {
		return nil, nil, refuse(ErrConflict, `pipeline %s has no deadLetter topic; "sluice status" shows a bad record that stops a partition`, p.Settings.Name)
	}
	if kind := p.Env.Runtime.ComponentType(dead.Component); !config.IsKafkaPubSub(kind) {
		return nil, nil, refuse(ErrConflict, "the dead letters of %s go to a %s, and sluice can read only Kafka; use that broker's own tools", p.Settings.Name, kind)
	}
	source, err := p.LetterSource(ctx, letterTopics(p.Settings))
	if err != nil {
		return nil, nil, refuse(ErrConflict, "%v", err)
	}
	spans, err := spansBetween(ctx, source, "", first, end)
	if err != nil {
		source.Close()
		return nil, nil, err
	}
	return spans, source.Close, nil
}

// letterTopics gives a pattern, for which a topic that does not exist yet is no error.
func letterTopics(settings *config.Pipeline) string {
	names := sourceNames(settings)
	for i := range names {
		names[i] = regexp.QuoteMeta(names[i])
	}
	if len(names) == 0 {
		names = []string{".+"}
	}
	// Timers and a saga's topic have letters under names of their own.
	if function := settings.Sink.Function; function != nil {
		if names = append(names, timersName); function.Saga != nil {
			names = append(names, cmp.Or(regexp.QuoteMeta(function.Saga.Topic), `.+\.saga`))
		}
	}
	return strings.ReplaceAll(regexp.QuoteMeta(settings.DeadLetter.Topic), `\$source`, "(?:"+strings.Join(names, "|")+")")
}
