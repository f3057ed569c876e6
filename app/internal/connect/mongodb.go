package connect

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sluice/app/internal/draft"
)

// deleteKey is named as in MongoDB's own connector.
const deleteKey = "delete.on.null.values"

func mongoSink() Plugin {
	return Plugin{Class: "com.startapp.data.MongoSinkConnector", Type: Sink, translate: translateMongoSink, Keys: append(sinkKeys(),
		text("db.host", "The server.").or("localhost"),
		number("db.port", 27017, 1, 65535, "Its port."),
		text("db.name", "The database.").required(),
		list("db.collections", "A collection for each of the topics, in their order.").required(),
		password("db.authentication", "user;password;database of the user."),
		flag("db.authentication.use.ssl", false, "Whether to use TLS."),
		flag("db.use_ack", true, "Not needed: every write is acknowledged."),
		flag("write.batch.enabled", false, "Whether write.batch.size limits a bulk write."),
		number("write.batch.size", 200, 1, maxInt, "The most records in a bulk write."),
		flag("connect.use_schema", true, "Not needed: records with and without a schema are both taken."),
		list("record.fields.rename", "old=>new pairs."),
		list("record.keys", "The fields, by their new names, to upsert by. Without them each record is inserted."),
		list("record.fields", "The only fields to write, by their new names."),
		text("record.timestamp.name", "A field for the time of writing, in Unix milliseconds."),
		text("record.filter.key", "The field that record.filter.regex tests."),
		text("record.filter.regex", "Records whose field it matches in full are left out."),
		flag(deleteKey, false, "Whether a tombstone deletes the documents whose record.keys its Kafka key names. If false, it is skipped."),
		list("record.increment.fields", "Refused: a replay would add twice."),
	)}
}

func translateMongoSink(t *translation, v values) {
	t.kafkaSource()
	t.transforms()
	mongoSteps(t, v)

	sink := t.In("sink").In("mongodb")
	mongoConnection(sink, v)
	copyTo(sink, "database", v, "db.name")
	topics, collections := v.list("topics"), v.list("db.collections")
	switch {
	case len(collections) == 1 && len(topics) <= 1:
		sink.Set("collection", collections[0], "db.collections")
	case len(collections) == len(topics):
		byTopic := map[string]string{}
		for i, topic := range topics {
			byTopic[topic] = collections[i]
		}
		sink.Set("collections", byTopic, "db.collections")
	case len(collections) > 0:
		v.fail("db.collections", "there are %d collections for %d topics; list one for each topic, or just one with topics.regex", len(collections), len(topics))
	}
	if keys := v.list("record.keys"); len(keys) > 0 {
		sink.Set("keys", keys, "record.keys")
	} else if v.given("record.keys") {
		v.fail("record.keys", "it is empty; list at least one field, or remove it to insert each record")
	}
	// The connector never deleted, and never read Kafka keys, so they need not name documents.
	if sink.Set("onTombstone", "skip", ""); v.is(deleteKey) {
		sink.Set("onTombstone", "delete", deleteKey)
	}
	if size, _ := strconv.Atoi(v.text("write.batch.size")); v.is("write.batch.enabled") {
		sink.Set("batchSize", min(max(size, 1), 100_000), "write.batch.size")
	}
	if len(v.list("record.increment.fields")) > 0 {
		v.fail("record.increment.fields", "a replay would add twice, so sluice does not increment; write totals instead")
	}
	t.sinkErrors()
}

func mongoConnection(sink draft.Section, v values) {
	host := strings.Trim(v.text("db.host"), "[]")
	if host == "" || strings.ContainsAny(host, "/?@,% ") {
		v.fail("db.host", "give a host name or IP address alone")
	}
	uri := "mongodb://" + net.JoinHostPort(host, v.text("db.port"))
	if login := v.text("db.authentication"); login != "" {
		user, rest, _ := strings.Cut(login, ";")
		at := strings.LastIndexByte(rest, ';')
		if at < 0 {
			v.fail("db.authentication", "write it as user;password;database")
			return
		}
		uri += "/?authSource=" + url.QueryEscape(rest[at+1:])
		sink.Set("username", user, "db.authentication")
		sink.Set("password", rest[:at], "db.authentication")
	}
	sink.Set("uri", uri, "db.host")
	if v.is("db.authentication.use.ssl") {
		sink.Set("tls", true, "db.authentication.use.ssl")
	}
}

// mongoSteps adds the timestamp last, so that record.fields cannot remove it.
func mongoSteps(t *translation, v values) {
	renames := pairs(v, "record.fields.rename", "=>")
	if len(renames) > 0 {
		t.Append("transforms", "record.fields.rename").Set("rename", renames, "record.fields.rename")
	}
	checkNewNames(v, "record.keys", renames)
	if field, pattern := v.text("record.filter.key"), v.text("record.filter.regex"); field != "" && pattern != "" {
		step := t.Append("transforms", "record.filter.regex")
		step.Set("discard", true, "")
		step.In("when").Set("expression", fmt.Sprintf("value != null && %[1]q in value && value[%[1]q] != null && string(value[%[1]q]).matches(%[2]q)",
			field, "^(?:"+pattern+")$"), "record.filter.regex")
	} else if field != pattern {
		v.fail("record.filter.regex", "give both this and record.filter.key, or neither")
	}
	if fields := v.list("record.fields"); len(fields) > 0 {
		for _, key := range v.list("record.keys") {
			if !slices.Contains(fields, key) {
				fields = append(fields, key)
			}
		}
		t.Append("transforms", "record.fields").Set("select", fields, "record.fields")
	}
	if v.text("record.timestamp.name") != "" {
		insert := t.Append("transforms", "record.timestamp.name").In("insert")
		copyTo(insert, "field", v, "record.timestamp.name")
		insert.Set("from", "now", "")
	}
}

// checkNewNames refuses a field that the renames take away, or that is one of their new names misspelt.
func checkNewNames(v values, key string, renames map[string]string) {
	newNames := slices.Sorted(maps.Values(renames))
	for _, field := range v.list(key) {
		near := slices.IndexFunc(newNames, func(name string) bool { return strings.EqualFold(name, field) })
		switch {
		case slices.Contains(newNames, field):
		case renames[field] != "":
			v.fail(key, "no record can have %q, which record.fields.rename turns into %q; use the new name", field, renames[field])
		case near >= 0:
			v.fail(key, "record.fields.rename gives %q, not %q, and names are case-sensitive; spell both alike", newNames[near], field)
		}
	}
}
