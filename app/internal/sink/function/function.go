// Package function calls a function for each record, and commits what it answers with the position.
// docs/functions.md gives the contract.
package function

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"

	"sluice/app/internal/config"
	"sluice/app/internal/format/cloudevent"
	"sluice/app/internal/sink/function/bytype"
	"sluice/app/internal/sink/function/effect"
	"sluice/app/internal/sink/function/target"
)

// Options are what a Function needs beside its settings.
type Options struct {
	Effects effect.Settings
	// TLS may be nil.
	TLS *tls.Config
	// Invocation gives the sidecar's URL and headers for a method of a Dapr app.
	Invocation func(appID, method string) (url string, headers map[string]string, err error)
}

// Function is what the lanes of one pipeline share.
type Function struct {
	settings *config.Function
	effects  effect.Settings
	events   cloudevent.Options

	targets []*target.Target
	routes  bytype.Map[int] // into targets
	openers bytype.Map[bool]
	// slots holds a token for each call in flight.
	slots chan struct{}
}

// New connects to nothing yet.
func New(ctx context.Context, settings *config.Function, options Options) (*Function, error) {
	overrides, err := target.KnativeOverrides()
	if err != nil {
		return nil, err
	}
	if options.TLS, err = target.TrustKnative(options.TLS); err != nil {
		return nil, err
	}
	f := &Function{
		settings: settings, effects: options.Effects, routes: bytype.Map[int]{}, openers: bytype.Map[bool]{},
		slots: make(chan struct{}, settings.Parallelism),
		events: cloudevent.Options{
			Type: settings.Event.Type, Source: settings.Event.Source,
			HeaderExtensions: settings.Event.HeaderExtensions, ExtendExisting: true, Overrides: overrides,
		},
	}
	if settings.Saga != nil {
		for _, eventType := range settings.Saga.StartedBy {
			f.openers[eventType] = true
		}
	}
	if fallback, ok := settings.Default(); ok {
		f.addRoute(fallback, options)
	}
	for _, route := range settings.Routes {
		f.addRoute(route, options)
	}
	for _, to := range f.targets {
		err = errors.Join(err, to.Check(ctx))
	}
	return f, err
}

func (f *Function) addRoute(route config.FunctionRoute, options Options) {
	locate := func(ctx context.Context) (url string, headers map[string]string, err error) {
		var own map[string]string
		switch {
		case route.AppID != "":
			url, own, err = options.Invocation(route.AppID, route.Method)
		case route.URL.IsSet():
			url, err = route.URL.Reveal(ctx)
		default:
			url, own, err = target.KnativeSink()
		}
		headers = map[string]string{}
		maps.Copy(headers, own)
		for name, secret := range f.settings.Headers {
			if err == nil {
				headers[name], err = secret.Reveal(ctx)
			}
		}
		return url, headers, err
	}
	for _, eventType := range route.Types {
		f.routes[eventType] = len(f.targets)
	}
	f.targets = append(f.targets, target.New(target.Options{
		Locate: locate, DaprAppID: route.AppID, Header: f.usualHeader(),
		TLS: options.TLS, Timeout: f.settings.Timeout, Parallelism: f.settings.Parallelism,
	}))
}

// NewEncoder makes the events that the function gets.
func (f *Function) NewEncoder() *cloudevent.Encoder { return cloudevent.NewEncoder(f.events) }

// Close drops the connections.
func (f *Function) Close() {
	for _, to := range f.targets {
		to.Close()
	}
}
