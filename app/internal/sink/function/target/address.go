package target

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"sluice/app/internal/config"
)

const (
	addressLife = 30 * time.Second
	// minSecretLength keeps a value such as "1" from blotting out a whole message.
	minSecretLength = 4
)

// address is where a Target is for now.
type address struct {
	url  *url.URL
	host string
	// direct is what to dial, if calls need no http.Transport.
	direct string
	header http.Header
	// name leaves out all that may be secret: the login, the path and the query.
	name    string
	secrets []string
	until   time.Time
}

func (t *Target) locate(ctx context.Context, now time.Time) (*address, error) {
	known := t.address.Load()
	if known != nil && now.Before(known.until) {
		return known, nil
	}
	if known != nil {
		// One caller looks it up, while the others go on with what is known.
		extended := *known
		extended.until = now.Add(addressLife)
		if !t.address.CompareAndSwap(known, &extended) {
			return known, nil
		}
	}
	text, headers, err := t.options.Locate(ctx)
	if err != nil {
		return nil, err
	}
	found, err := newAddress(text, headers)
	if err != nil {
		return nil, err
	}
	found.direct = t.directAddress(found)
	maps.Copy(found.header, t.options.Header)
	found.name, found.until = cmp.Or(t.options.DaprAppID, found.name), now.Add(addressLife)
	t.address.Store(found)
	return found, nil
}

// Check looks up the address and connects to nothing.
func (t *Target) Check(ctx context.Context) error {
	_, err := t.locate(ctx, time.Now())
	return err
}

func newAddress(text string, headers map[string]string) (*address, error) {
	to := config.ParseHTTPURL(text)
	if to == nil {
		return nil, errors.New("the function's address is not an http or https URL; write one like http://localhost:8080/orders")
	}
	a := &address{url: to, name: to.Scheme + "://" + to.Host, header: http.Header{"User-Agent": {"sluice"}}}
	// It is not sent. It lets net/http repeat a call that met a kept connection as the server closed it.
	a.header["Idempotency-Key"] = nil
	a.secrets = []string{to.RequestURI(), to.EscapedPath(), to.Path, to.RawQuery}
	for _, values := range to.Query() {
		a.secrets = append(a.secrets, values...)
	}
	if to.User != nil {
		password, _ := to.User.Password()
		login := base64.StdEncoding.EncodeToString([]byte(to.User.Username() + ":" + password))
		a.header.Set("Authorization", "Basic "+login)
		a.secrets, to.User = append(a.secrets, cmp.Or(password, to.User.Username()), login), nil
	}
	for name, value := range headers {
		// A secret's file often ends with a line break.
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the function's header %s holds a line break or another control character; remove it", name)
		}
		a.header.Set(name, value)
		a.secrets = append(a.secrets, value[strings.LastIndexByte(value, ' ')+1:])
	}
	a.host = a.header.Get("Host")
	a.secrets = slices.DeleteFunc(a.secrets, func(secret string) bool { return len(secret) < minSecretLength })
	slices.SortFunc(a.secrets, func(x, y string) int { return len(y) - len(x) })
	return a, nil
}

// redact is for a server's text, which may repeat the request.
func (a *address) redact(text string) string {
	for _, secret := range a.secrets {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}
