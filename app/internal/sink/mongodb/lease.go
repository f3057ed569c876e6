package mongodb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/app/internal/pipeline"
	"sluice/components/wait"
)

const (
	leaseCollection = "sluice_leases"
	leaseVersion    = 1
	leasePoll       = 200 * time.Millisecond

	// A write that comes too late fails by converting this text to a number.
	leaseOver             = "the lease of this write is over"
	codeConversionFailure = 241
)

var errLeaseTaken = errors.New("another owner has taken the lease of this lane; if that goes on, two pipelines with one name and app id share the database")

// lease keeps an old owner's writes out without a mark in any document. Each write tells the server
// to refuse it after a time on the server's own clock, and how long it may run. Only the newest
// owner can move that time on, and it first waits until no write of another can run any more.
type lease struct {
	conn         *connection
	writeConcern bson.Raw
	id, owner    string
	term         time.Duration

	// guard is the let of a command: variables whose evaluation fails once the term is over.
	guard     bson.Raw
	renewedAt time.Time
	// inDoubt says that a write got no answer, and so may still be on its way.
	inDoubt bool
}

type storedLease struct {
	Version int       `bson:"version"`
	Seen    time.Time `bson:"seen"`
	Until   time.Time `bson:"until"`
}

func takeLease(ctx context.Context, conn *connection, about server, id string, term time.Duration, session *pipeline.Session) (*lease, error) {
	concern, err := about.writeConcern(conn.givenConcern)
	if err != nil {
		return nil, err
	}
	l := &lease{conn: conn, writeConcern: concern, id: id, owner: rand.Text(), term: term}
	stored, err := l.change(ctx, "", bson.M{"owner": l.owner, "version": bson.M{"$ifNull": bson.A{"$version", leaseVersion}}})
	if err != nil {
		return nil, err
	}
	// An owner that slept between its claim and here has just taken the lease from its successor.
	if err := session.Commit(ctx, func(*pipeline.Effects) error { return nil }); err != nil {
		return nil, err
	}
	if left := stored.Until.Sub(stored.Seen); left > leasePoll {
		session.Log.Info("waiting until no write of the last owner can reach MongoDB", "atMost", left)
	}
	for stored.Seen.Before(stored.Until) {
		if err := wait.For(ctx, leasePoll); err != nil {
			return nil, err
		}
		if stored, err = l.change(ctx, "owner", bson.M{}); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// renew leaves the next write at least four fifths of the term to reach the server.
func (l *lease) renew(ctx context.Context) error {
	now := time.Now()
	if now.Sub(l.renewedAt) < l.term/5 {
		return nil
	}
	stored, err := l.change(ctx, "owner", bson.M{"writer": l.owner, "until": bson.M{"$add": bson.A{"$$NOW", 2 * l.term.Milliseconds()}}})
	if err != nil {
		return err
	}
	inTime := bson.M{"$lt": bson.A{"$$NOW", stored.Until.Add(-l.term)}}
	l.guard, err = bson.Marshal(bson.M{"lease": bson.M{"$toInt": bson.M{"$cond": bson.A{inTime, 1, leaseOver}}}})
	l.renewedAt = now
	return err
}

// giveUp spares the next owner its wait. No write may follow it.
func (l *lease) giveUp(ctx context.Context) {
	if l.guard != nil && !l.inDoubt {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		_, _ = l.change(ctx, "writer", bson.M{"until": "$$NOW"}) // else it runs out
	}
}

// change sets fields of the stored lease if this sink has the role in it, or with no role in any case.
func (l *lease) change(ctx context.Context, role string, set bson.M) (*storedLease, error) {
	query := bson.M{"_id": l.id}
	if role != "" {
		query[role] = l.owner
	}
	set["seen"] = "$$NOW"
	reply, err := l.conn.run(ctx, bson.D{
		{Key: "findAndModify", Value: leaseCollection}, {Key: "query", Value: query}, {Key: "update", Value: bson.A{bson.M{"$set": set}}},
		{Key: "upsert", Value: role == ""}, {Key: "new", Value: true}, {Key: "writeConcern", Value: l.writeConcern},
	})
	var result struct{ Value *storedLease }
	if err == nil {
		err = bson.Unmarshal(reply, &result)
	}
	switch {
	case err != nil:
		return nil, explain(err)
	case result.Value == nil:
		return nil, explain(errLeaseTaken)
	case result.Value.Version != leaseVersion:
		return nil, pipeline.Stop(fmt.Errorf("the lease %q in %s is not of version %d; run the sluice that wrote it", l.id, leaseCollection, leaseVersion))
	}
	return result.Value, nil
}
