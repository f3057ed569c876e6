package http

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/record"
	"sluice/app/internal/source/http/inbox"
)

const (
	core         = `"specversion":"1.0","id":"1","source":"/s","type":"t"`
	maxTestBytes = 1 << 20
)

var binaryHeaders = []string{"ce-specversion", "1.0", "ce-id", "1", "ce-source", "/s", "ce-type", "t"}

func newSource() *Source {
	return New(&config.HTTP{Key: "partitionkey", MaxBodyBytes: maxTestBytes}, "hooks", "here:1")
}

// running commits all that it reads and gives it to took, which may refuse it.
func running(t testing.TB, took func(*record.Record) error) *Source {
	s := newSource()
	ctx, _, err := s.Acquire(t.Context(), nil)
	require.NoError(t, err)
	start, err := s.Start(ctx)
	require.NoError(t, err)
	reader, err := s.Open(ctx, start)
	require.NoError(t, err)
	go commitAll(ctx, reader, took)
	return s
}

func commitAll(ctx context.Context, reader pipeline.Reader, took func(*record.Record) error) {
	defer reader.Close()
	for {
		batch, err := reader.Read(ctx, 1<<20)
		if err != nil {
			return
		}
		for _, r := range batch.Records() {
			if err := took(&r); err != nil {
				reader.(pipeline.Refuser).Refuse(r.Offset, err)
			}
		}
		reader.(pipeline.Acknowledger).Committed(batch.PositionAfter(len(batch.Records())))
	}
}

func request(contentType, body string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/events", strings.NewReader(body))
	if contentType != "" {
		r.Header.Set("Content-Type", contentType)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

func binary(contentType, body string, headers ...string) *http.Request {
	return request(contentType, body, append(headers, binaryHeaders...)...)
}

func structured(members string) *http.Request { return request(structuredType, "{"+core+members+"}") }

func serve(s *Source, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func TestAnEventKeepsItsAttributesAndData(t *testing.T) {
	var events []string
	encoder := cloudevent.NewEncoder(cloudevent.Options{})
	s := running(t, func(r *record.Record) error {
		value, _, err := encoder.Encode(r)
		events = append(events, string(value))
		return err
	})
	const asJSON = `,"datacontenttype":"application/json"`
	for _, c := range []struct {
		request *http.Request
		want    string
	}{
		{binary("application/json", `{"n":9007199254740993}`), asJSON + `,"data":{"n":9007199254740993}`},
		{binary("", "\xff\xfe\x00"), `,"data_base64":"//4A"`},
		{binary("application/json", "{oops"), asJSON + `,"data_base64":"e29vcHM="`},
		{binary("", ""), ""},
		{binary("", "", "CE-Subject", "Euro%20%E2%82%AC%2525"), `,"subject":"Euro €%25"`},
		{binary("", "", "ce-a", `"x \"y\""`, "ce-b", "100%", "ce-c", `"x" "y"`, "ce-d", "%C0%A0"), `,"a":"x \"y\"","b":"100%","c":"\"x\" \"y\"","d":"%C0%A0"`},
		{structured(`,"n":5,"ok":true,"s":"5","unset":null`), `,"n":5,"ok":true,"s":"5"`},
		{structured(`,"data":null`), asJSON + `,"data":null`},
		{structured(`,"datacontenttype":"text/plain","data":"a\nb"`), `,"datacontenttype":"text/plain","data":"a\nb"`},
		{structured(`,"data_base64":""`), `,"data_base64":""`},
		{structured(`,"datacontenttype":"` + structuredType + `","data":{` + core + `}`), `,"datacontenttype":"` + structuredType + `","data":{` + core + `}`},
		{request("Application/CloudEvents+JSON ; charset=utf-8", "\ufeff {"+core+"}\r\n", "ce-id", "other"), ""},
		{request(batchType, "\ufeff[ {"+core+`,"a":"\u00e9"} ]`+"\r\n"), `,"a":"é"`},
	} {
		events = nil
		w := serve(s, c.request)
		require.Equal(t, http.StatusAccepted, w.Code, w.Body)
		require.Empty(t, w.Body.String())
		require.Len(t, events, 1)
		assert.JSONEq(t, "{"+core+c.want+"}", events[0])
	}
}

func TestEventsOfABatchKeepTheirOwnMemory(t *testing.T) {
	var got []record.Record
	s := running(t, func(r *record.Record) error { got = append(got, *r); return nil })
	body := "[{" + core + `,"partitionkey":"\u0061","data_base64":"YQ=="},{` + core + `,"partitionkey":"\u0062","data_base64":"Yg=="}]`
	require.Equal(t, http.StatusAccepted, serve(s, request(batchType, body, "Traceparent", "p", "Authorization", "secret")).Code)
	require.Equal(t, http.StatusAccepted, serve(s, request(batchType, "[]")).Code)
	require.Equal(t, http.StatusAccepted, serve(s, binary("", "", "ce-partitionkey", "", "ce-x", "overwrite")).Code)
	require.Len(t, got, 3)
	for i, want := range []string{"a", "b"} {
		assert.Equal(t, []string{want, want}, []string{string(got[i].Key), string(got[i].Value)})
		assert.Equal(t, []record.Header{{Key: []byte("traceparent"), Value: []byte("p")}}, got[i].Headers)
	}
	assert.Nil(t, got[2].Key)
}

func TestABadRequestIsExplainedAndNothingOfItIsTaken(t *testing.T) {
	s := running(t, func(*record.Record) error { return errors.New("it was taken") })
	event := "{" + core + "}"
	chunked := binary("", strings.Repeat("x", maxTestBytes+1))
	chunked.ContentLength = -1
	for _, c := range []struct {
		request *http.Request
		status  int
		says    string
	}{
		{request("application/json", event), 400, "this is no CloudEvent"},
		{request("", "", binaryHeaders[:6]...), 400, "type is missing"},
		{binary("", "", "ce-id", "2"), 400, "id is given twice"},
		{binary("", "", "ce-my-name", "x"), 400, `"my-name" cannot name`},
		{binary("", "", "ce-time", "noon"), 400, "time must be an RFC 3339 time"},
		{binary("", "", "ce-a", "%0A"), 400, "without control characters"},
		{binary("json", ""), 400, "not a media type"},
		{request(structuredType, ""), 400, "not valid JSON"},
		{request(structuredType, "["+event+"]"), 400, batchType},
		{request(structuredType, strings.Replace(event, "1.0", "0.3", 1)), 400, "specversion must be"},
		{structured(`,"n":1.5`), 400, "n must be a boolean"},
		{structured(`,"datacontenttype":"json"`), 400, "datacontenttype must be"},
		{structured(`,"data":1,"data_base64":""`), 400, "one of data"},
		{request(batchType, "["+event+",{}]"), 400, "at index 1: the attribute specversion is missing"},
		{request(batchType, "["+event), 400, "JSON array"},
		{request(batchType, "["+event+",]"), 400, "JSON array"},
		{request(batchType, "["+event+"][]"), 400, "JSON array"},
		{request(batchType, event), 400, "JSON array"},
		{request(batchType, "["+strings.Repeat(event+",", maxBatchEvents)+event+"]"), 413, "split it"},
		{binary("", strings.Repeat("x", maxTestBytes+1)), 413, "maxBodyBytes"},
		{chunked, 413, "maxBodyBytes"},
		{request("application/cloudevents+avro", ""), 415, "binary mode"},
		{binary("", "", "Content-Encoding", "gzip"), 415, "Content-Encoding"},
		{httptest.NewRequest(http.MethodGet, "/events", nil), 405, "POST"},
	} {
		w := serve(s, c.request)
		assert.Equal(t, c.status, w.Code, c.says)
		assert.Contains(t, w.Body.String(), c.says)
		assert.Empty(t, w.Header().Get("Retry-After"))
	}
	require.NoError(t, s.Reserve(inbox.MaxBytes), "nothing is left reserved")
}

func TestWhatThePipelineDoesReachesTheSender(t *testing.T) {
	s := running(t, func(r *record.Record) error {
		if r.Value != nil {
			return errors.New("no data, please")
		}
		return nil
	})
	w := serve(s, request(batchType, "[{"+core+"},{"+core+`,"data":1}]`))
	require.Equal(t, http.StatusUnprocessableEntity, w.Code)
	require.Equal(t, "1 of 2 events were refused and the others committed; the first is at index 1: no data, please\n", w.Body.String())

	require.NoError(t, s.Reserve(inbox.MaxBytes))
	for status, w := range map[int]*httptest.ResponseRecorder{429: serve(s, structured("")), 503: serve(newSource(), structured(""))} {
		require.Equal(t, status, w.Code)
		require.Equal(t, "1", w.Header().Get("Retry-After"))
	}

	handshake := request("", "", "WebHook-Request-Origin", "sender.example")
	handshake.Method = http.MethodOptions
	w = serve(s, handshake)
	require.Equal(t, http.StatusOK, w.Code)
	require.Equal(t, "sender.example", w.Header().Get("WebHook-Allowed-Origin"))
}

// Whatever is accepted is passed on as the event that it is, never wrapped in a new one.
func FuzzDecode(f *testing.F) {
	f.Add(structuredType, "{"+core+`,"n":1,"data":{"a":[1]}}`, "")
	f.Add(batchType, "[{"+core+`,"datacontenttype":"text/plain","data":"\n"}]`, "")
	f.Add("text/plain", "text", `"a\"%41"`)
	f.Fuzz(func(t *testing.T, contentType, body, subject string) {
		records, err := decode(binary(contentType, "", "ce-subject", subject).Header, []byte(body))
		if err != nil {
			require.ErrorAs(t, err, new(statusError))
			return
		}
		for _, r := range records {
			r.Origin = &record.Origin{} // which has no type, so that wrapping fails
			_, _, err := cloudevent.NewEncoder(cloudevent.Options{}).Encode(&r)
			require.NoError(t, err)
		}
	})
}

func BenchmarkBinaryRequest(b *testing.B) {
	s := running(b, func(*record.Record) error { return nil })
	body := strings.Repeat("x", 200)
	r, w := binary("application/json", body, "ce-partitionkey", "k"), httptest.NewRecorder()
	b.ReportAllocs()
	for b.Loop() {
		r.Body = io.NopCloser(strings.NewReader(body))
		s.ServeHTTP(w, r)
	}
}
