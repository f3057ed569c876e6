package connect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"sluice/components/wait"
)

const (
	// clientTimeout is over the 90 s after which Connect gives up on a request itself.
	clientTimeout  = 100 * time.Second
	maxAnswerBytes = 64 << 20
	// stillFor is how long the offsets of a stopped connector must stay the same.
	stillFor = time.Second
)

// Client asks a running Kafka Connect.
type Client struct{ base *url.URL }

// NewClient takes a login as user:password, or none.
func NewClient(address, login string) (*Client, error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the address of Connect is not an HTTP URL; write one like http://connect:8083")
	}
	if user, password, found := strings.Cut(strings.TrimSpace(login), ":"); found {
		base.User = url.UserPassword(user, password)
	}
	return &Client{base}, nil
}

func (c *Client) call(ctx context.Context, method, path string, body, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, clientTimeout)
	defer cancel()
	var sent bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&sent).Encode(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.base.String(), "/")+path, &sent)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return fmt.Errorf("no answer from Connect at %s: %w; check its URL", c.base.Host, cmp.Or(errors.Unwrap(err), err))
	}
	defer resp.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(resp.Body, maxAnswerBytes))
	if resp.StatusCode != http.StatusOK {
		var failure struct{ Message string }
		_ = decoder.Decode(&failure) // The status alone must do.
		return fmt.Errorf("%s %s: Connect at %s answered %d: %.500q", method, path, c.base.Host, resp.StatusCode, cmp.Or(failure.Message, http.StatusText(resp.StatusCode)))
	}
	if err := decoder.Decode(answer); err != nil {
		return fmt.Errorf("%s %s: the answer is not Connect's: %w; check its URL", method, path, err)
	}
	return nil
}

func pathOf(name, part string) string { return "/connectors/" + url.PathEscape(name) + part }

type remoteStatus struct {
	Connector struct{ State string }
	Tasks     []json.RawMessage
}

// Connectors gives those of these names, or all.
func (c *Client) Connectors(ctx context.Context, names []string) (all []Connector, _ error) {
	var listed map[string]struct {
		Info   struct{ Config Config }
		Status remoteStatus
	}
	if err := c.call(ctx, http.MethodGet, "/connectors?expand=info&expand=status", nil, &listed); err != nil {
		return nil, err
	}
	known := slices.Sorted(maps.Keys(listed))
	if len(names) == 0 {
		names = known
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		found := listed[name]
		if found.Info.Config == nil {
			return nil, fmt.Errorf("there is no connector %q at %s; it has %q", name, c.base.Host, known)
		}
		found.Info.Config[nameKey] = name
		one := Connector{From: fmt.Sprintf("connector %q", name), Config: found.Info.Config, State: Running}
		if state := found.Status.Connector.State; state == Paused || state == Stopped {
			one.State = state
		}
		all = append(all, one)
	}
	return all, nil
}

// Standing is a stopped connector.
type Standing struct {
	// Group is set for a sink, and Next, the next offset of each stream, for a source.
	Group string
	Next  map[string]int64
}

// AtRest refuses a connector that is not STOPPED. Connect says so before its tasks have ended, and
// a task flushes its offsets last of all, so this waits until none is left and the offsets stand still.
func (c *Client) AtRest(ctx context.Context, name string) (Standing, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, fmt.Errorf("the tasks of connector %q have not ended within a minute; see Connect's log", name))
	defer cancel()
	var last *Standing
	for {
		now, ended, err := c.look(ctx, name)
		if err != nil || ended && last != nil && maps.Equal(last.Next, now.Next) {
			return now, cmp.Or(context.Cause(ctx), err)
		}
		if last = nil; ended {
			last = &now
		}
		if wait.For(ctx, stillFor) != nil {
			return now, context.Cause(ctx)
		}
	}
}

// Unchanged checks that a connector is still stopped, and stands where it should.
func (c *Client) Unchanged(ctx context.Context, name string, want Standing) error {
	now, ended, err := c.look(ctx, name)
	if err == nil && (!ended || !maps.Equal(now.Next, want.Next)) {
		err = fmt.Errorf("connector %q has moved meanwhile; resume neither side, and run this again", name)
	}
	return err
}

func (c *Client) look(ctx context.Context, name string) (_ Standing, ended bool, _ error) {
	var status remoteStatus
	if err := c.call(ctx, http.MethodGet, pathOf(name, "/status"), nil, &status); err != nil {
		return Standing{}, false, err
	}
	if status.Connector.State != Stopped {
		return Standing{}, false, fmt.Errorf("connector %q is %.20q in Connect, and only a STOPPED one has flushed its offsets; stop it with PUT %s", name, status.Connector.State, pathOf(name, "/stop"))
	}
	var info struct {
		Type   string
		Config Config
	}
	if err := c.call(ctx, http.MethodGet, pathOf(name, ""), nil, &info); err != nil || info.Type == Sink {
		return Standing{Group: Group(info.Config)}, len(status.Tasks) == 0, err
	}
	var offsets Offsets
	if err := c.call(ctx, http.MethodGet, pathOf(name, "/offsets"), nil, &offsets); err != nil {
		return Standing{}, false, err
	}
	next, err := offsets.Next(Source)
	standing := Standing{Next: map[string]int64{}}
	for stream, offset := range next {
		if offset != nil {
			standing.Next[stream] = *offset
		}
	}
	return standing, len(status.Tasks) == 0, err
}

// Move gives a stopped source the next offsets of some streams, in one request.
func (c *Client) Move(ctx context.Context, name string, next map[string]int64) error {
	var body Offsets
	for _, stream := range slices.Sorted(maps.Keys(next)) {
		body.Offsets = append(body.Offsets, sourceOffset(stream, next[stream]))
	}
	return c.call(ctx, http.MethodPatch, pathOf(name, "/offsets"), body, new(any))
}
