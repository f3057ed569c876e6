// Package rebus reads and writes the messages of Rebus.Kafka. docs/rebus.md gives the rules.
package rebus

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"sluice/app/internal/record"
)

// MaxHeaders bounds the search for repeats.
const MaxHeaders = 256

const (
	headerID            = "rbs2-msg-id"
	headerType          = "rbs2-msg-type"
	headerContentType   = "rbs2-content-type"
	headerEncoding      = "rbs2-content-encoding"
	headerIntent        = "rbs2-intent"
	headerSentTime      = "rbs2-senttime"
	headerReturnAddress = "rbs2-return-address"
	headerSender        = "rbs2-sender-address"
	headerCorrelation   = "rbs2-corr-id"
	headerHops          = "rbs2-corr-seq"
	headerInReplyTo     = "rbs2-in-reply-to"
	headerDeferredUntil = "rbs2-deferred-until"
	headerRecipient     = "rbs2-defer-recipient"
	headerDeferCount    = "rbs2-defer-count"
	headerLifetime      = "rbs2-time-to-be-received"
	headerErrorDetails  = "rbs2-error-details"
	headerSourceQueue   = "rbs2-source-queue"
	headerEncryption    = "rbs2-content-encryption"
	headerAttachment    = "rbs2-payload-attachment-id"
	headerKey           = "kafka-key"
	headerTopic         = "kafka-topic"
)

// pairs are the headers that are an event's attributes. All others stay headers.
var pairs = []struct{ header, attribute []byte }{
	{[]byte(headerID), []byte("id")},
	{[]byte(headerType), []byte("type")},
	{[]byte(headerSentTime), []byte("time")},
	{[]byte(headerCorrelation), []byte("correlationid")},
	{[]byte(headerReturnAddress), []byte("replyto")},
	{[]byte(headerInReplyTo), []byte("inreplyto")},
}

func attributeOf(header []byte) []byte {
	for _, pair := range pairs {
		if bytes.Equal(pair.header, header) {
			return pair.attribute
		}
	}
	return nil
}

func headerOf(attribute []byte) []byte {
	for _, pair := range pairs {
		if bytes.Equal(pair.attribute, attribute) {
			return pair.header
		}
	}
	return nil
}

// find gives nil for an absent header.
func find(headers []record.Header, name string) []byte {
	for _, h := range headers {
		if string(h.Key) == name {
			return h.Value
		}
	}
	return nil
}

// check refuses the headers of a message that a .NET endpoint would skip or fail on.
func check(headers []record.Header) error {
	if len(headers) > MaxHeaders {
		return fmt.Errorf("it has %d headers, and a Rebus message may have %d", len(headers), MaxHeaders)
	}
	for i, h := range headers {
		if h.Value == nil {
			return fmt.Errorf("its header %.64q is null, which Rebus does not allow; give it a value, or remove it", h.Key)
		}
		if slices.ContainsFunc(headers[:i], func(earlier record.Header) bool { return bytes.Equal(earlier.Key, h.Key) }) {
			return fmt.Errorf("its header %.64q is repeated, which Rebus does not allow; keep one", h.Key)
		}
	}
	for _, name := range []string{headerID, headerType} {
		if len(bytes.TrimSpace(find(headers, name))) == 0 {
			return fmt.Errorf("it has no %s, which every Rebus message needs", name)
		}
	}
	if _, _, err := lifetimeOf(headers); err != nil {
		return err
	}
	_, _, err := Deferral(headers)
	return err
}

// Deferral gives the queue and the time for which a message is to be held. The queue is empty if it is not.
func Deferral(headers []record.Header) (queue string, due time.Time, _ error) {
	until := find(headers, headerDeferredUntil)
	if until == nil {
		return "", due, nil
	}
	if due.UnmarshalText(until) != nil {
		return "", due, fmt.Errorf("its %s is %.64q, and not a time like 2026-03-01T12:00:00.0000000+00:00", headerDeferredUntil, until)
	}
	if queue = string(find(headers, headerRecipient)); queue == "" {
		return "", due, fmt.Errorf("it has %s but no %s", headerDeferredUntil, headerRecipient)
	}
	return queue, due, nil
}

// ID gives the id of a message as it is on the wire.
func ID(headers []record.Header) []byte { return find(headers, headerID) }

// IsDeferred reports whether a message is to be held, and not handled.
func IsDeferred(headers []record.Header) bool { return find(headers, headerDeferredUntil) != nil }

// Released gives the headers with which a deferred message goes on.
func Released(headers []record.Header) []record.Header {
	return slices.DeleteFunc(slices.Clone(headers), func(h record.Header) bool { return string(h.Key) == headerDeferredUntil })
}

// Hops is how many messages led to this one. As in Rebus, a count that cannot be read is zero.
func Hops(headers []record.Header) int {
	text := find(headers, headerHops)
	if text == nil {
		return 0
	}
	hops, err := strconv.ParseUint(string(text), 10, 30)
	if err != nil {
		return 0
	}
	return int(hops)
}

// timeSpan is .NET's: days alone, or [d.]hh:mm[:ss[.fffffff]].
var timeSpan = regexp.MustCompile(`^(?:(\d{1,8})|(?:(\d{1,8})\.)?([01]?\d|2[0-3]):([0-5]?\d)(?::([0-5]?\d(?:\.\d{1,7})?))?)$`)

func lifetimeOf(headers []record.Header) (millis float64, limited bool, _ error) {
	text := find(headers, headerLifetime)
	if text == nil {
		return 0, false, nil
	}
	parts := timeSpan.FindSubmatch(bytes.TrimSpace(text))
	if parts == nil {
		return 0, false, fmt.Errorf("its %s is %.64q, and not a .NET TimeSpan like 00:05:00 or 1.12:00:00", headerLifetime, text)
	}
	for i, unit := range []float64{86_400_000, 86_400_000, 3_600_000, 60_000, 1000} {
		count, _ := strconv.ParseFloat(string(parts[i+1]), 64) // An absent part is zero.
		millis += count * unit
	}
	return millis, true, nil
}
