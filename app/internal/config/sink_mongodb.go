package config

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice/components/suggest"
)

// MongoDB writes documents.
type MongoDB struct {
	URI          Secret            `key:"uri" is:"required" doc:"The connection string, 'mongodb://' or 'mongodb+srv://'. Writes wait for a majority unless it sets 'w'."`
	Username     Secret            `key:"username" doc:"The user, in place of one in 'uri'."`
	Password     Secret            `key:"password" doc:"The user's password, as it is, without percent-encoding."`
	TLS          *TLS              `key:"tls" enum:"true,false" default:"false" doc:"In place of the TLS options of 'uri'. 'true' trusts the system's certificate authorities."`
	Database     string            `key:"database" is:"required" doc:"The database."`
	Collection   string            `key:"collection" default:"$source" doc:"The collection. '$source' stands for the stream, super stream or topic."`
	Collections  map[string]string `key:"collections" doc:"The collections of certain topics or streams, by their names. Others go to 'collection'."`
	Keys         []string          `key:"keys" doc:"The top-level fields that tell which document a record is about. Without them each record is inserted."`
	Write        string            `key:"write" enum:"merge,replace" default:"merge" doc:"With 'keys': whether stored fields that a record lacks stay or go."`
	OnTombstone  string            `key:"onTombstone" enum:"delete,skip,fail" doc:"What a record without a value does; by default 'delete' with 'keys', else 'skip'. 'fail' makes it a bad record."`
	CreateIndex  bool              `key:"createIndex" default:"true" doc:"Create an index on 'keys' if none serves them. Without one, each write scans the collection."`
	BatchSize    int               `key:"batchSize" range:"1..100000" default:"1000" doc:"The most records in one bulk write."`
	WriteTimeout time.Duration     `key:"writeTimeout" range:"500ms..10m" default:"5s" doc:"How long a bulk write may take to reach the server, and again to run. After a crash the next owner waits up to twice this."`
}

func (*MongoDB) uses() []use { return nil }

// guarantee holds with any state store, because a replay leaves the documents that one run would.
func (*MongoDB) guarantee(bool) string { return ExactlyOnce }

func (m *MongoDB) target() (key, template string) { return "sink.mongodb.collection", m.Collection }

// CollectionFor gives the collection of the records from a stream, super stream or topic.
func (m *MongoDB) CollectionFor(source string) string {
	if collection, listed := m.Collections[source]; listed {
		return expandSource(collection, source)
	}
	return expandSource(m.Collection, source)
}

func (m *MongoDB) validate(s section) {
	if len(m.Database) > 63 || strings.ContainsAny(m.Database, "/\\. \"$\x00") {
		s.fail("database", `%s cannot name a database; use at most 63 bytes, without a space or any of /\."$`, s.quote("database", m.Database))
	}
	checkCollection(s, "collection", m.Collection)
	for _, source := range slices.Sorted(maps.Keys(m.Collections)) {
		checkCollection(s, join("collections", printable(source)), m.Collections[source])
	}
	if s.given("password") && !s.given("username") {
		s.failAnyway("username", "is missing; password needs its user")
	}
	m.validateURI(s)
	m.validateKeys(s)
}

// Unacknowledged says why w=0 is refused.
const Unacknowledged = "with w=0 MongoDB does not tell whether it has stored a write, so records could be lost; remove that option"

var unacknowledgedOption = regexp.MustCompile(`(?i)[?&;]w=0+($|[&;])`)

func (m *MongoDB) validateURI(s section) {
	uri, err := m.URI.Reveal(context.Background())
	switch uri = strings.TrimSpace(uri); {
	case err != nil: // The sink will meet it too.
	case !strings.HasPrefix(uri, "mongodb://") && !strings.HasPrefix(uri, "mongodb+srv://"):
		s.fail("uri", "not a connection string; write one like mongodb://localhost:27017")
	case unacknowledgedOption.MatchString(uri):
		s.fail("uri", Unacknowledged)
	}
}

// IsCollection reports whether MongoDB lets a user's collection have this name.
func IsCollection(name string) bool {
	return name != "" && !strings.ContainsAny(name, "$\x00") && !strings.HasPrefix(name, "system.") && name[0] != '.'
}

func checkCollection(s section, key, name string) {
	if !IsCollection(expandSource(name, "x")) {
		s.fail(key, "%s cannot name a collection; use one that does not begin with '.' or 'system.' and has no '$' but that of $source", s.quote(key, name))
	}
}

func (m *MongoDB) validateKeys(s section) {
	for i, name := range m.Keys {
		switch key := index("keys", i); {
		case strings.HasPrefix(name, "$") || strings.ContainsAny(name, ".\x00"):
			s.fail(key, "MongoDB reads %s as a path or an operator; name a top-level field, after renaming or flattening it if need be", s.quote(key, name))
		case slices.Contains(m.Keys[:i], name):
			s.fail(key, "is listed twice; remove one")
		}
	}
	switch {
	case len(m.Keys) > 0 || !s.known("keys"):
		if m.OnTombstone == "" {
			m.OnTombstone = "delete"
		}
	case s.given("keys"):
		s.fail("keys", "is empty; list at least one field, or remove it to insert each record")
	case s.given("write"):
		s.failAnyway("write", "needs keys, to tell which document to write; add them, or remove write to insert each record")
	case m.OnTombstone == "delete":
		s.fail("onTombstone", "delete needs keys, to tell which document to delete; add them")
	case m.OnTombstone == "":
		m.OnTombstone = "skip"
	}
}

// link refuses a key that the transforms take from every record.
func (m *MongoDB) link(s section, p *Pipeline) {
	for i, name := range m.Keys {
		key := index("sink.mongodb.keys", i)
		for at, step := range slices.Backward(p.Transforms) {
			if step.Select == nil && step.Remove == nil && step.Filter == "" && step.Mask == nil && step.Cast == nil && step.ConvertTime == nil && step.Route == nil {
				break // It may add the field.
			}
			switch {
			case step.When != nil || step.Unless != nil || step.At != "" || step.Of == "key" || !s.known(index("transforms", at)):
			case step.Select != nil && !slices.Contains(step.Select, name):
				s.fail(key, "no record has this field, because %s does not select it; the nearest that it does is %q", index("transforms", at), suggest.Nearest(name, step.Select))
			case slices.Contains(step.Remove, name):
				s.fail(key, "no record has this field, because %s removes it; keep it there", index("transforms", at))
			}
		}
	}
}
