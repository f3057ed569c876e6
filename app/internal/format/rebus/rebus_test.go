package rebus

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/record"
)

var origin = &record.Origin{Name: "billing", Partition: "billing-0", URI: "/kafka/billing", EventType: "kafka.record"}

func headersOf(pairs ...string) (headers []record.Header) {
	for pair := range slices.Chunk(pairs, 2) {
		headers = append(headers, record.Header{Key: []byte(pair[0]), Value: []byte(pair[1])})
	}
	return headers
}

func message(body string, more ...string) record.Record {
	return record.Record{Origin: origin, Time: time.Now().UnixMilli(), Value: []byte(body), Headers: headersOf(append(more, headerID, "1", headerType, "A, B")...)}
}

// sourceBatch's position is how many records are done.
type sourceBatch []record.Record

func (b sourceBatch) Records() []record.Record          { return b }
func (sourceBatch) PositionAfter(n int) record.Position { return fmt.Append(nil, n) }
func (sourceBatch) Release()                            {}

func read(t testing.TB, records ...record.Record) record.Batch {
	b, err := NewReader(slog.New(slog.DiscardHandler)).Apply(t.Context(), sourceBatch(records))
	require.NoError(t, err)
	return b
}

func zipped(body string) string { return string(zip(new(bytes.Buffer), []byte(body))) }

func TestBadRecordsKeepTheirBytes(t *testing.T) {
	understated := []byte(zipped(strings.Repeat("x", 1000)))
	binary.LittleEndian.PutUint32(understated[len(understated)-4:], 10)
	var many []string
	for i := range MaxHeaders {
		many = append(many, fmt.Sprint(i), "")
	}
	for cause, bad := range map[string]record.Record{
		"no rbs2-msg-id":          {Origin: origin},
		"no rbs2-msg-type":        {Origin: origin, Headers: headersOf(headerID, "1", headerType, " ")},
		"is repeated":             message("{}", headerID, "2"),
		"may have 256":            message("{}", many...),
		"not a media type":        message("{}", headerContentType, "json"),
		"attribute correlationid": message("{}", headerCorrelation, "\x00"),
		"only gzip":               message("{}", headerEncoding, "br"),
		"the limit is 16777216":   message(zipped(strings.Repeat("x", MaxUnzippedBytes+1)), headerEncoding, "gzip"),
		"that its trailer gives":  message(string(understated), headerEncoding, "gzip"),
		"neither decrypts":        message("{}", headerEncryption, "rijndael"),
		"nor fetches":             message("", headerAttachment, "1"),
		"no rbs2-defer-recipient": message("{}", headerDeferredUntil, "2026-03-01T12:00:00.0000000+00:00"),
		"not a time like":         message("{}", headerDeferredUntil, "tomorrow", headerRecipient, "a"),
		"not a .NET TimeSpan":     message("{}", headerLifetime, "5m"),
	} {
		got := read(t, bad).Records()[0]
		require.ErrorContains(t, got.Fault, cause)
		got.Fault = nil
		require.Equal(t, bad, got, cause)
	}
}

func TestABodyGrowsByNoMoreThanWasCounted(t *testing.T) {
	r := message(zipped(strings.Repeat("x", MaxUnzippedBytes)), headerEncoding, "gzip")
	require.Equal(t, MaxUnzippedBytes, Growth(&r))
	require.Len(t, read(t, r).Records()[0].Value, MaxUnzippedBytes)
	require.Zero(t, Growth(new(message("not zipped"))))
}

func TestTimeSpans(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"00:05:00": 5 * time.Minute, "1.12:00:00": 36 * time.Hour, "00:00:01.5000000": 1500 * time.Millisecond, "2": 48 * time.Hour, "1:30": 90 * time.Minute,
	} {
		millis, _, err := lifetimeOf(headersOf(headerLifetime, text))
		require.NoError(t, err)
		require.Equal(t, want.Milliseconds(), int64(millis), text)
	}
}

func TestOnlyExpiredMessagesAreLeftOut(t *testing.T) {
	old := func(more ...string) record.Record {
		r := message("{}", append(more, headerLifetime, "00:01:00")...)
		r.Time -= 61_000
		return r
	}
	b := read(t, old(), message("{}", headerLifetime, "00:01:00", headerSentTime, "2001-01-01T00:00:00Z"), old(),
		old(headerDeferredUntil, "2100-01-01T00:00:00Z", headerRecipient, "a"), old())
	require.Len(t, b.Records(), 2)
	require.Equal(t, "135", string(slices.Concat(b.PositionAfter(0), b.PositionAfter(1), b.PositionAfter(2))))
}

func TestARecordThatIsNoEventBecomesAMessage(t *testing.T) {
	r := record.Record{Origin: origin, Offset: 7, Stamp: []byte("s"), Time: 1772366400123, Value: []byte(`{"A":1}`)}
	w := NewWriter(Options{Type: "A, B", Gzip: true})
	key, value, headers, err := w.Write(&r, Envelope{Published: true})
	require.NoError(t, err)
	require.Equal(t, []string{"7-s", `{"A":1}`}, []string{string(key), string(value)})
	require.ElementsMatch(t, headersOf(headerID, "7-s", headerType, "A, B", headerContentType, "application/json;charset=utf-8",
		headerSentTime, "2026-03-01T12:00:00.1230000+00:00", headerIntent, "pub", headerCorrelation, "7-s", headerHops, "0"), headers)

	for cause, own := range map[string][]record.Header{"is null": {{Key: []byte("a")}}, "is repeated": headersOf("a", "1", "a", "2")} {
		r.Headers = own
		_, _, _, err = w.Write(&r, Envelope{})
		require.ErrorContains(t, err, cause)
	}
}

// FuzzForwarding holds that whatever is read as a message is written so that it reads the same.
func FuzzForwarding(f *testing.F) {
	f.Add(`{"A":1}`, headerContentType, "application/json;charset=utf-8")
	f.Add(zipped(strings.Repeat("1", 2000)), headerEncoding, "gzip")
	f.Add("{}", headerSentTime, "2026-03-01T15:00:00.1234567+03:00")
	f.Add("{}", headerSentTime, "yesterday")
	f.Add("", headerLifetime, "1.00:00:00")
	f.Add("x", headerKey, "key")
	f.Fuzz(func(t *testing.T, body, name, value string) {
		sent := message(body, name, value)
		sent.Time = 0
		first := read(t, sent).Records()[0]
		if first.Fault != nil {
			return
		}
		written := record.Record{Origin: origin}
		var err error
		written.Key, written.Value, written.Headers, err = NewWriter(Options{Gzip: true}).Write(&first, Envelope{Forwarded: true})
		require.NoError(t, err)
		second := read(t, written).Records()[0]
		require.NoError(t, second.Fault)
		require.Equal(t, string(first.Value), string(second.Value))
		require.Equal(t, first.Headers, second.Headers)
		require.Equal(t, "1", string(find(second.Attributes, "id")))
	})
}

func BenchmarkReadAndWrite(b *testing.B) {
	records := slices.Repeat([]record.Record{message(`{"OrderId":"A-17","Amount":42.5}`, headerContentType, jsonType, headerIntent, "p2p",
		headerSentTime, "2026-03-01T12:00:00.0000000+00:00", headerReturnAddress, "orders", headerSender, "orders", headerCorrelation, "1", headerHops, "0")}, 1000)
	reader, writer := NewReader(slog.Default()), NewWriter(Options{})
	b.ReportAllocs()
	for b.Loop() {
		batch, _ := reader.Apply(b.Context(), sourceBatch(records))
		for i := range records {
			if _, _, _, err := writer.Write(&batch.Records()[i], Envelope{}); err != nil {
				b.Fatal(err)
			}
		}
		batch.Release()
	}
}
