package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
)

// maxConflicts is how often a duplicate key is put down to a replay or a race before it makes a bad record.
const maxConflicts = 2

var (
	errTombstone = errors.New("it is a tombstone, and onTombstone is fail")
	// errConflict and errAgain have Write try again, from the first record that is not acknowledged.
	errConflict = errors.New("duplicate key")
	errAgain    = errors.New("the run must be written in another way")
)

// Sink is the pipeline.Sink of one lane.
type Sink struct {
	settings *config.MongoDB
	// writing keeps the lease from being given up while a write is under way.
	writing sync.Mutex
	lease   *lease
	// collections are by the name of their source.
	collections map[string]*collection
	// batchSize shrinks while the server is too slow for the configured one.
	batchSize int
	// canCreate allows inserts in place of upserts, and metStored holds them back while writes find documents.
	canCreate, metStored bool

	statements       statements
	deletes, upserts bulk
	// written holds the likeness of the keys in upserts.
	written map[uint64]struct{}
}

// NewSink returns once no write of the lane's last owner can take effect. The sink lasts until ctx ends.
func (c *Client) NewSink(ctx context.Context, session *pipeline.Session) (*Sink, error) {
	conn, err := c.acquire(ctx)
	if err != nil {
		return nil, err
	}
	settings := c.settings
	s := &Sink{
		settings: settings, collections: map[string]*collection{}, batchSize: settings.BatchSize, written: map[uint64]struct{}{},
		statements: statements{pipeline: c.pipeline, keys: settings.Keys, merge: len(settings.Keys) > 0 && settings.Write == "merge"},
	}
	about, err := conn.hello(ctx)
	if err = explain(err); err == nil {
		s.canCreate = about.canCreate(settings)
		s.lease, err = takeLease(ctx, conn, about, c.pipeline+"/"+session.Lane, settings.WriteTimeout, session)
	}
	if err != nil {
		c.release(ctx, conn)
		return nil, err
	}
	c.sinks.Go(func() {
		<-ctx.Done()
		s.writing.Lock()
		defer s.writing.Unlock()
		s.lease.giveUp(ctx)
		c.release(ctx, conn)
	})
	return s, nil
}

// Write implements pipeline.Sink. What it has taken is acknowledged.
func (s *Sink) Write(ctx context.Context, records []record.Record, _ *pipeline.Effects) (done int, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	for conflicts := 0; done < len(records); {
		n, err := s.writeRun(ctx, records[done:min(len(records), done+s.batchSize)], conflicts)
		if done += n; n > 0 {
			conflicts = 0
		}
		switch {
		case errors.Is(err, errConflict):
			conflicts++
		case err != nil && !errors.Is(err, errAgain):
			return done, err
		}
	}
	return done, nil
}

// writeRun writes some records from the first on, which has met that many duplicate keys.
func (s *Sink) writeRun(ctx context.Context, records []record.Record, conflicts int) (int, error) {
	if err := s.checkRoute(&records[0]); err != nil {
		return 0, &pipeline.BadRecordError{Cause: err}
	}
	to, err := s.collectionOf(ctx, records[0].Origin.Name)
	if err != nil {
		return 0, explain(err)
	}
	n, err := s.gather(to, records, conflicts)
	if n == 0 {
		return 0, &pipeline.BadRecordError{Cause: err}
	}
	began := time.Now()
	for _, b := range []*bulk{&s.deletes, &s.upserts} {
		if len(b.records) == 0 {
			continue
		}
		if err := s.lease.renew(ctx); err != nil {
			return 0, err
		}
		reply, err := b.send(ctx, s.lease)
		if err != nil {
			return s.sortOut(b, err, conflicts)
		}
		if s.canCreate && b.verb == update {
			s.metStored = !createdAll(reply, len(b.records))
		}
	}
	if n == s.batchSize && time.Since(began) < s.settings.WriteTimeout/2 {
		s.batchSize = min(2*s.batchSize, s.settings.BatchSize)
	}
	return n, nil
}

// sortOut gives how many records are done after a failed write, and what to make of the next.
func (s *Sink) sortOut(b *bulk, err error, conflicts int) (int, error) {
	failed, answered := failedStatement(err)
	switch late := isLate(err); {
	case late && s.batchSize > 1:
		s.batchSize, s.lease.renewedAt = s.batchSize/2, time.Time{}
		return 0, errAgain
	case late:
		return 0, explain(fmt.Errorf("a write of one record took over %s; if the server is sound, raise writeTimeout", s.settings.WriteTimeout))
	case b.verb == create && answered:
		s.metStored = true // If the cause is another, the upsert will tell.
		return b.records[failed.Index], errAgain
	case b.verb == create && isRefused(err):
		s.canCreate = false // as on a deployment that still has the features of 7.0
		return 0, errAgain
	case !answered || !slices.Contains(documentFaults, failed.Code):
		return 0, explain(err)
	}
	at := b.records[failed.Index]
	switch {
	case b == &s.deletes && at > 0:
		s.batchSize = at // The documents before it are yet to be written.
		return 0, errAgain
	case failed.Code == codeDuplicateKey && (at > 0 || conflicts < maxConflicts):
		return at, errConflict
	}
	return at, &pipeline.BadRecordError{Cause: fmt.Errorf("MongoDB refuses it: %.1000s", failed.Error())}
}

// gather fills the bulks with a run of records for one collection. The deletes are sent first, so
// the run ends before one that would overtake a write of its key. The error is about the next record.
func (s *Sink) gather(to *collection, records []record.Record, conflicts int) (int, error) {
	writes := update
	if len(s.settings.Keys) == 0 && conflicts == 0 {
		writes = insert
	} else if s.canCreate && !s.metStored {
		writes = create
	}
	s.deletes.reset(remove, s.settings.Database, to.name)
	s.upserts.reset(writes, s.settings.Database, to.name)
	clear(s.written)
	noted := 0 // how many of the upserts are in written
	for i := range records {
		r := &records[i]
		if r.Origin.Name != records[0].Origin.Name {
			return i, nil
		}
		var (
			added bool
			err   error
		)
		switch {
		case r.Value != nil:
			added, err = s.addDocument(to, i, r, conflicts)
		case s.settings.OnTombstone == "skip":
			continue
		case s.settings.OnTombstone == "fail":
			err = errTombstone
		default:
			for ; noted < len(s.upserts.records); noted++ {
				_ = s.statements.findKeys(&records[s.upserts.records[noted]]) // it has found them before
				s.written[s.likeness(to)] = struct{}{}
			}
			added, err = s.addDelete(to, i, r)
		}
		if !added {
			return i, err
		}
	}
	return len(records), nil
}

func (s *Sink) addDocument(to *collection, place int, r *record.Record, conflicts int) (bool, error) {
	if err := s.statements.findKeys(r); err != nil {
		return false, err
	}
	return s.upserts.add(place, func(command []byte) ([]byte, error) {
		switch {
		case s.upserts.verb == create:
			return s.statements.appendCreate(command, r)
		case len(s.settings.Keys) > 0:
			// At the last try the id may be taken by a document whose keys someone has changed.
			return s.statements.appendUpsert(command, r, !to.unique && (place > 0 || conflicts < maxConflicts))
		case conflicts > 0:
			return s.statements.appendReinsert(command, r)
		default:
			return s.statements.appendInsert(command, r)
		}
	})
}

func (s *Sink) addDelete(to *collection, place int, r *record.Record) (bool, error) {
	if err := s.statements.findKeys(r); err != nil {
		return false, err
	}
	if _, overtakes := s.written[s.likeness(to)]; overtakes {
		return false, nil
	}
	return s.deletes.add(place, func(command []byte) ([]byte, error) { return s.statements.appendDelete(command, r) })
}

// likeness is the same for any two records whose keys may name one document.
func (s *Sink) likeness(in *collection) (sum uint64) {
	if !in.collated {
		for _, key := range s.statements.found {
			sum = sum*31 + likeness(key)
		}
	}
	return sum
}

// checkRoute blames the record for a name that its data may have given. MongoDB would take some, such as system.js.
func (s *Sink) checkRoute(r *record.Record) error {
	if r.Original == nil || r.Original.Origin == r.Origin {
		return nil
	}
	name := s.settings.CollectionFor(r.Origin.Name)
	if !config.IsCollection(name) || name == leaseCollection || len(s.settings.Database)+len(".")+len(name) > maxNamespaceBytes {
		return fmt.Errorf("routed to %.300q, which cannot be a collection: its name is reserved or too long, or holds '$'", name)
	}
	return nil
}

func (s *Sink) collectionOf(ctx context.Context, source string) (*collection, error) {
	if known := s.collections[source]; known != nil && time.Since(known.inspectedAt) < reinspectAfter {
		return known, nil
	}
	found, err := s.lease.conn.inspect(ctx, s.settings.CollectionFor(source), s.settings, s.lease.writeConcern)
	if err == nil {
		s.collections[source] = found
	}
	return found, err
}
