package target

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// maxKeptBytes is what Knative keeps of a failed call's answer.
	maxKeptBytes  = 1024
	maxRetryAfter = time.Hour
)

// Failure is an attempt that the function itself has failed.
type Failure struct {
	Function, Problem string
	// Status is zero if there was no answer.
	Status int
	// Body is the start of the answer, without secrets.
	Body string
	// Final says that trying again is of no use.
	Final      bool
	RetryAfter time.Duration
}

func (f *Failure) Error() string {
	text := "function " + f.Function + " " + f.Problem
	if body := strings.TrimSpace(f.Body); body != "" {
		text += fmt.Sprintf(": %.200q", body)
	}
	return text
}

// judge applies Knative's rules, and for a Dapr app those of a Dapr subscription too.
func (t *Target) judge(to *address, answer *Answer) error {
	status := answer.Status
	var dapr daprAnswer
	if t.options.DaprAppID != "" {
		dapr = readDaprAnswer(answer)
	}
	succeeded := status >= 200 && status < 300
	if succeeded && dapr.Status != "RETRY" && dapr.Status != "DROP" {
		// Any other member may be an effect, which must not be lost in silence.
		var members map[string]json.RawMessage
		if dapr.Status == "SUCCESS" && json.Unmarshal(answer.Body, &members) == nil && len(members) == 1 {
			answer.Body = nil
		}
		return nil
	}
	body := to.redact(string(answer.Body))
	failure := &Failure{
		Function: to.name, Problem: strings.TrimSpace(fmt.Sprint("answered ", status, " ", http.StatusText(status))),
		Status: status, Body: body[:min(len(body), maxKeptBytes)], RetryAfter: retryAfter(answer.Header),
	}
	switch {
	case succeeded:
		failure.Final = dapr.Status == "DROP"
	case dapr.ErrorCode == "ERR_DIRECT_INVOKE":
		return fmt.Errorf("the Dapr sidecar cannot reach function %s: %.300s", to.name, to.redact(dapr.Message))
	case status == http.StatusUnauthorized, status == http.StatusProxyAuthRequired:
		// The login is at fault, and every event would meet the same.
		return fmt.Errorf("%s; correct the credentials in its url or headers, or DAPR_API_TOKEN", failure.Error())
	case status >= 300 && status < 400:
		failure.Final, failure.Problem = true, failure.Problem+", and sluice follows no redirect; give the final URL"
		failure.Body = ""
	default:
		failure.Final = status < 500 && status != http.StatusNotFound && status != http.StatusRequestTimeout &&
			status != http.StatusConflict && status != http.StatusTooManyRequests
	}
	return failure
}

// daprAnswer is the body of a subscription's handler, or of daprd's own error.
type daprAnswer struct{ Status, ErrorCode, Message string }

func readDaprAnswer(answer *Answer) (read daprAnswer) {
	if answer.Header.Get("Ce-Id") == "" && (bytes.Contains(answer.Body, []byte(`"status"`)) || answer.Status >= 400) {
		_ = json.Unmarshal(answer.Body, &read) // Any other body says nothing of this.
	}
	return read
}

func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	if at, err := http.ParseTime(text); err == nil {
		return min(max(time.Until(at), 0), maxRetryAfter)
	}
	return 0
}
