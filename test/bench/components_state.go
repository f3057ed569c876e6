package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"

	dapr "github.com/dapr/go-sdk/client"
)

const appScopes = 4

// stateKey names a key that only one caller uses. With no scopes it has no braces.
func stateKey(name string, caller, scopes int) string {
	if scopes == 0 {
		return fmt.Sprint(name, caller)
	}
	return fmt.Sprintf("{%d}%s%d", caller%scopes, name, caller)
}

// stored is the value that was last written under each caller's keys.
type stored [appCallers][]byte

func (s *stored) renew(caller int) []byte {
	s[caller] = appendBody(nil, rand.IntN(1e9))
	return s[caller]
}

func (app *daprApp) expect(ctx context.Context, key string, value []byte) error {
	item, err := app.client.GetState(ctx, "store", key, nil)
	if err == nil && (len(value) == 0 || !bytes.Equal(item.Value, value)) {
		err = fmt.Errorf("key %s holds %s, not %s", key, item.Value, value)
	}
	return err
}

func (app *daprApp) expectAll(ctx context.Context, values *stored, scopes int, names ...string) error {
	for caller, value := range values {
		for _, name := range names {
			if err := app.expect(ctx, stateKey(name, caller, scopes), value); err != nil {
				return err
			}
		}
	}
	return nil
}

func save(scopes int) appTask {
	return func(ctx context.Context, app *daprApp) (int, func() error, error) {
		values := new(stored)
		app.saved[scopes] = values
		calls, err := callTogether(appCallers, app.run, func(caller int) error {
			return app.client.SaveState(ctx, "store", stateKey("cart", caller, scopes), values.renew(caller), nil)
		})
		return calls, func() error { return app.expectAll(ctx, values, scopes, "cart") }, err
	}
}

// get reads what save has left.
func get(scopes int) appTask {
	return func(ctx context.Context, app *daprApp) (int, func() error, error) {
		calls, err := callTogether(appCallers, app.run, func(caller int) error {
			return app.expect(ctx, stateKey("cart", caller, scopes), app.saved[scopes][caller])
		})
		return calls, nil, err
	}
}

// transact writes two keys at a time.
func transact(scopes int) appTask {
	return func(ctx context.Context, app *daprApp) (int, func() error, error) {
		values := new(stored)
		calls, err := callTogether(appCallers, app.run, func(caller int) error {
			value := values.renew(caller)
			return app.client.ExecuteStateTransaction(ctx, "store", nil, []*dapr.StateOperation{
				{Type: dapr.StateOperationTypeUpsert, Item: &dapr.SetStateItem{Key: stateKey("order", caller, scopes), Value: value}},
				{Type: dapr.StateOperationTypeUpsert, Item: &dapr.SetStateItem{Key: stateKey("invoice", caller, scopes), Value: value}},
			})
		})
		return calls, func() error { return app.expectAll(ctx, values, scopes, "order", "invoice") }, err
	}
}
