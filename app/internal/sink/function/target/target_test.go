package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func targetAt(t testing.TB, url string, options Options) *Target {
	if options.Timeout == 0 {
		options.Timeout = time.Minute
	}
	options.Locate = func(context.Context) (string, map[string]string, error) { return url, nil, nil }
	to := New(options)
	t.Cleanup(to.Close)
	return to
}

func verdict(ctx context.Context, to *Target) (string, error) {
	_, err := to.Call(NewCaller(ctx), nil, []byte("{}"))
	switch failure, failed := errors.AsType[*Failure](err); {
	case err == nil:
		return "done", nil
	case !failed:
		return "outage", err
	case failure.Final:
		return "fail", err
	}
	return "retry", err
}

func TestWhatEachAnswerMeans(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	const unreachable = `{"errorCode":"ERR_DIRECT_INVOKE","message":"failed to invoke"}`
	for _, c := range []struct {
		statuses        []int
		body, url, dapr string
	}{
		{[]int{200, 201, 202, 204}, "", "done", "done"},
		{[]int{404, 408, 409, 429, 500, 502, 503, 504}, "", "retry", "retry"},
		{[]int{301, 302, 307, 308, 400, 403, 410, 413, 422}, "", "fail", "fail"},
		{[]int{401, 407}, "", "outage", "outage"},
		{[]int{200}, `{"status":"SUCCESS"}`, "done", "done"},
		{[]int{200}, `{"status":"RETRY"}`, "done", "retry"},
		{[]int{200}, `{"status":"DROP"}`, "done", "fail"},
		{[]int{200}, `{"state":{"status":"DROP"}}`, "done", "done"},
		{[]int{500}, unreachable, "retry", "outage"},
		{[]int{403}, unreachable, "fail", "outage"},
	} {
		for _, status := range c.statuses {
			url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", elsewhere)
				w.WriteHeader(status)
				fmt.Fprint(w, c.body)
			})
			for appID, want := range map[string]string{"": c.url, "app": c.dapr} {
				got, _ := verdict(t.Context(), targetAt(t, url, Options{DaprAppID: appID}))
				assert.Equal(t, want, got, "%d %s for %q", status, c.body, appID)
			}
		}
	}
}

func TestOnlyACallThatReachedTheFunctionIsAnAttempt(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	secured := httptest.NewUnstartedServer(nil)
	secured.Config.ErrorLog = log.New(io.Discard, "", 0)
	secured.StartTLS()
	defer secured.Close()
	ctx, cancel := context.WithCancel(t.Context())
	hang := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		<-r.Context().Done()
	}
	for name, c := range map[string]struct {
		to   *Target
		want string
	}{
		"refused":   {targetAt(t, gone.URL, Options{}), "outage"},
		"untrusted": {targetAt(t, secured.URL, Options{}), "outage"},
		"dropped":   {targetAt(t, serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), Options{}), "retry"},
		"timeout":   {targetAt(t, serve(t, hang), Options{Timeout: time.Second}), "retry"},
	} {
		got, err := verdict(ctx, c.to)
		assert.Equal(t, c.want, got, "%s: %v", name, err)
	}
	got, _ := verdict(ctx, targetAt(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		cancel()
		hang(w, r)
	}), Options{}))
	require.Equal(t, "outage", got, "cancelled")
}

func TestACallerGoesOnAfterATimeout(t *testing.T) {
	caller := NewCaller(t.Context())
	defer caller.Close()
	slow := targetAt(t, serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), Options{Timeout: 50 * time.Millisecond})
	quick := targetAt(t, serve(t, func(http.ResponseWriter, *http.Request) {}), Options{})
	for _, to := range []*Target{quick, slow, quick, slow, quick} {
		_, err := to.Call(caller, nil, nil)
		require.Equal(t, to == slow, err != nil, err)
	}
}

func TestConnectionsAreKeptAndReplacedUnnoticed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Peer", r.RemoteAddr)
		_, _ = w.Write(body)
	}))
	defer server.Close()
	for _, size := range []int{0, 10, maxDirectBytes, maxDirectBytes + 1} {
		to, caller, body := targetAt(t, server.URL, Options{Parallelism: 1}), NewCaller(t.Context()), strings.Repeat("x", size)
		peer := func() string {
			answer, err := to.Call(caller, nil, []byte(body))
			require.NoError(t, err)
			require.Equal(t, body, string(answer.Body))
			return answer.Header.Get("Peer")
		}
		first := peer()
		require.Equal(t, first, peer(), size)
		server.CloseClientConnections()
		require.NotEqual(t, first, peer(), size)
	}
}

func TestAURLsSecretsStayOutOfErrors(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		http.Error(w, fmt.Sprintln("cannot POST", r.URL, r.URL.Path, r.FormValue("code"), "as", user, password, r.Header["Authorization"]), http.StatusBadRequest)
	})
	_, err := verdict(t.Context(), targetAt(t, strings.Replace(url, "//", "//ann:hunter1@", 1)+"/hook/hunter2?code=hunter3", Options{}))
	require.EqualError(t, err, "function "+url+` answered 400 Bad Request: "cannot POST [secret] [secret] [secret] as ann [secret] [Basic [secret]]"`)
	require.NotContains(t, targetAt(t, "http://a b/hunter2", Options{}).Check(t.Context()).Error(), "hunter2")
}

func TestAnEndlessAnswerIsCut(t *testing.T) {
	answer, err := targetAt(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 64<<10))
		}
	}), Options{}).Call(NewCaller(t.Context()), nil, nil)
	require.NoError(t, err)
	require.True(t, answer.TooLarge)
}

func TestRetryAfter(t *testing.T) {
	date := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }
	for text, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-1": 0, "7": 7 * time.Second, "9999999999999": time.Hour, date(-time.Hour): 0, date(48 * time.Hour): time.Hour,
	} {
		require.Equal(t, want, retryAfter(http.Header{"Retry-After": {text}}), text)
	}
}

func TestKnativesEnvironment(t *testing.T) {
	t.Setenv("K_SINK", "")
	_, _, err := KnativeSink()
	require.ErrorContains(t, err, "K_SINK is not set")

	t.Setenv("K_SINK", "http://sink.example")
	defer func(path string) { knativeToken = path }(knativeToken)
	knativeToken = filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(knativeToken, []byte("abc\n"), 0o600))
	to, err := New(Options{Locate: func(context.Context) (string, map[string]string, error) { return KnativeSink() }}).locate(t.Context(), time.Now())
	require.NoError(t, err)
	require.Equal(t, "Bearer abc", to.header.Get("Authorization"))

	for text, valid := range map[string]bool{"": true, "{}": true, `{"extensions":{"Big":"x"}}`: true, "{": false, `{"extensions":{"id":"x"}}`: false, `{"extensions":{"a-b":"x"}}`: false} {
		t.Setenv("K_CE_OVERRIDES", text)
		_, err := KnativeOverrides()
		require.Equal(t, valid, err == nil, "%s: %v", text, err)
	}
	t.Setenv("K_CA_CERTS", "/etc/ca.pem")
	_, err = TrustKnative(nil)
	require.ErrorContains(t, err, "not a path")
}

func TestOnlyABareDaprStatusIsTakenOutOfAnAnswer(t *testing.T) {
	const withEffects = `{"status": "SUCCESS", "send": [{"type": "t"}]}`
	for body, want := range map[string]string{`{"status": "SUCCESS"}`: "", withEffects: withEffects} {
		answer := Answer{Status: http.StatusOK, Body: []byte(body)}
		require.NoError(t, New(Options{DaprAppID: "app"}).judge(new(address), &answer))
		require.Equal(t, want, string(answer.Body))
	}
}
