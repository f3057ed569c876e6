package operate

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

// The headers that the dead letter sink puts after a message's own.
const (
	errorHeader     = "sluice-error"
	truncatedHeader = "sluice-truncated"
	renamePrefix    = "original_"
)

// letter is a record of a dead letter topic, taken apart.
type letter struct {
	// original is the record as the pipeline read it, as far as the letter tells.
	original record.Record
	// about are sluice's headers.
	about map[string]string
}

// openLetter gives false for a record that is no letter of this pipeline.
func openLetter(r *record.Record, settings *config.Pipeline) (l letter, ok bool) {
	// The message may have been a letter before, so the last such header begins ours.
	ours := len(r.Headers) - 1
	for ours >= 0 && string(r.Headers[ours].Key) != errorHeader {
		ours--
	}
	if ours < 0 {
		return l, false
	}
	l.about = map[string]string{}
	for _, h := range r.Headers[ours:] {
		l.about[string(h.Key)] = string(h.Value)
	}
	offset, err := strconv.ParseInt(l.about["sluice-offset"], 10, 64)
	if err != nil || offset < 0 || l.about["sluice-pipeline"] != settings.Name {
		return l, false
	}
	index, _ := strconv.ParseUint(l.about["sluice-index"], 10, 31)
	l.original = record.Record{
		Origin: &record.Origin{
			Name: l.about["sluice-name"], Partition: l.about["sluice-partition"], Index: int32(index),
			URI: l.about["sluice-source"], EventType: l.about["sluice-type"],
		},
		Offset: offset, Stamp: []byte(l.about["sluice-stamp"]), Time: r.Time,
		Key: r.Key, Value: r.Value, ContentType: r.ContentType, Attributes: r.Attributes,
	}
	if created, err := time.Parse(time.RFC3339Nano, l.about["sluice-time"]); err == nil {
		l.original.Time = created.UnixMilli()
	}
	if settings.Source.Kafka != nil {
		l.original.Headers = r.Headers[:ours:ours]
	} else {
		l.restoreHeaders(r.Headers[:ours])
	}
	return l, true
}

// restoreHeaders undoes the raw encoding, which a Kafka record's headers do not go through.
func (l *letter) restoreHeaders(headers []record.Header) {
	r := &l.original
	for _, h := range headers {
		switch name := string(h.Key); {
		case name == "content-type":
			r.ContentType = h.Value
		case strings.HasPrefix(name, "ce_"):
			r.Attributes = append(slices.Clip(r.Attributes), record.Header{Key: h.Key[len("ce_"):], Value: h.Value})
		case wasRenamed(name):
			r.Headers = append(r.Headers, record.Header{Key: h.Key[len(renamePrefix):], Value: h.Value})
		default:
			r.Headers = append(r.Headers, h)
		}
	}
}

func wasRenamed(name string) bool {
	bare := name
	for strings.HasPrefix(bare, renamePrefix) {
		bare = bare[len(renamePrefix):]
	}
	return bare != name && (strings.HasPrefix(strings.ToLower(bare), "ce_") || strings.EqualFold(bare, "content-type"))
}

// marks are the headers that say why the letter cannot stand for its record.
func (l *letter) marks() (marks []record.Header) {
	for _, name := range []string{truncatedHeader, record.UnreadHeader} {
		if value, ok := l.about[name]; ok {
			marks = append(marks, record.Header{Key: []byte(name), Value: []byte(value)})
		}
	}
	return marks
}

func (l *letter) isWhole() bool { return l.marks() == nil && l.original.Origin.Name != "" }

// cloneRecord gives a record that outlives its batch.
func cloneRecord(r *record.Record) record.Record {
	headers := func(all []record.Header) (clones []record.Header) {
		for _, h := range all {
			clones = append(clones, record.Header{Key: bytes.Clone(h.Key), Value: bytes.Clone(h.Value)})
		}
		return clones
	}
	clone := *r
	clone.Stamp, clone.Key, clone.Value = bytes.Clone(r.Stamp), bytes.Clone(r.Key), bytes.Clone(r.Value)
	clone.ContentType, clone.Headers, clone.Attributes = bytes.Clone(r.ContentType), headers(r.Headers), headers(r.Attributes)
	return clone
}
