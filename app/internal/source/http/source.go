// Package http takes CloudEvents from HTTP senders, and answers each once its events are committed.
package http

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
	"sluice/app/internal/source/http/inbox"
)

// Source is a pipeline.Source, and the http.Handler of its path.
type Source struct {
	*inbox.Inbox
	key          string
	maxBodyBytes int
}

// New makes the source of one replica.
func New(settings *config.HTTP, pipelineName, replica string) *Source {
	return &Source{key: settings.Key, maxBodyBytes: settings.MaxBodyBytes, Inbox: inbox.New(record.Origin{
		Name: pipelineName, Partition: replica,
		// Replicas' events without keys spread over a topic's partitions.
		Index: int32(crc32.ChecksumIEEE([]byte(replica)) & math.MaxInt32),
		URI:   "/sluice/http/" + pipelineName, EventType: "sluice.http.event",
	})}
}

// statusError is a request that would fail again. It is never 404, on which daprd drops the message.
type statusError struct {
	status int
	error
}

func (s *Source) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		serveOtherMethod(w, r)
		return
	}
	err := s.take(r)
	if err == nil {
		// The body stays empty: daprd reads one as a verdict, and Knative as a reply.
		w.WriteHeader(http.StatusAccepted)
		return
	}
	status := http.StatusServiceUnavailable
	if errors.Is(err, inbox.ErrFull) {
		status = http.StatusTooManyRequests
	}
	if final, ok := errors.AsType[statusError](err); ok {
		status = final.status
	} else {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, err.Error(), status)
}

func serveOtherMethod(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Allow", "OPTIONS, POST")
	if r.Method != http.MethodOptions {
		http.Error(w, "send CloudEvents with POST", http.StatusMethodNotAllowed)
	} else if origin := r.Header.Get("WebHook-Request-Origin"); origin != "" {
		// The handshake of the CloudEvents webhook specification.
		w.Header().Set("WebHook-Allowed-Origin", origin)
		w.Header().Set("WebHook-Allowed-Rate", "*")
	}
}

func (s *Source) take(r *http.Request) error {
	records, err := s.read(r)
	if err != nil {
		return err
	}
	now, trace := time.Now().UnixMilli(), TraceHeaders(r.Header)
	for i := range records {
		event := &records[i]
		event.Time, event.Headers = now, trace
		for _, a := range event.Attributes {
			if string(a.Key) == s.key && len(a.Value) > 0 {
				event.Key = a.Value
			}
		}
	}
	err = s.Submit(r.Context(), records)
	if refused, ok := errors.AsType[*inbox.RefusedError](err); ok {
		if len(records) > 1 {
			err = fmt.Errorf("%d of %d events were refused and the others committed; the first is at index %d: %w", refused.Count, len(records), refused.Index, err)
		}
		return statusError{http.StatusUnprocessableEntity, err}
	}
	return err
}

func (s *Source) read(r *http.Request) ([]record.Record, error) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, statusError{http.StatusUnsupportedMediaType, errors.New("send the body without a Content-Encoding")}
	}
	body := meteredBody{source: s, from: r.Body}
	defer func() { s.Unreserve(body.reserved) }()
	text, err := body.readAll(r.ContentLength)
	if err != nil {
		return nil, err
	}
	return decode(r.Header, text)
}

// meteredBody counts a body that is still arriving against the inbox's memory.
type meteredBody struct {
	source   *Source
	from     io.Reader
	reserved int
}

// readAll sets memory aside only as the bytes come, so that a slow sender cannot shut others out.
func (b *meteredBody) readAll(length int64) ([]byte, error) {
	const eagerBytes = 16 << 10
	switch {
	case length > int64(b.source.maxBodyBytes):
		return nil, b.tooLarge()
	case length < 0 || length > eagerBytes:
		return io.ReadAll(b)
	}
	text := make([]byte, length)
	_, err := io.ReadFull(b.from, text)
	return text, err
}

func (b *meteredBody) Read(into []byte) (int, error) {
	n, err := b.from.Read(into)
	if b.reserved+n > b.source.maxBodyBytes {
		return 0, b.tooLarge()
	}
	if err := b.source.Reserve(n); err != nil {
		return 0, err
	}
	b.reserved += n
	return n, err
}

func (b *meteredBody) tooLarge() error {
	return statusError{http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over %d bytes; send less, or raise source.http.maxBodyBytes", b.source.maxBodyBytes)}
}
