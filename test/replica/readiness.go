package replica

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// Readiness is the answer of /readyz.
type Readiness struct {
	Ready     bool
	Pipelines []struct {
		Name, Guarantee, State, Error string
		Partitions                    []Partition
	}
}

// Partition is the state of one stream in one replica.
type Partition struct {
	Name, State, Error string
	Offsets            map[string]int64
}

// Partitions lists those of all pipelines.
func (r Readiness) Partitions() (all []Partition) {
	for _, p := range r.Pipelines {
		all = append(all, p.Partitions...)
	}
	return all
}

// Readiness fails if the status code and the body disagree.
func (r *Replica) Readiness(ctx context.Context) (readiness Readiness, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL+"/readyz", nil)
	if err != nil {
		return readiness, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return readiness, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&readiness)
	if err == nil && readiness.Ready != (resp.StatusCode == http.StatusOK) {
		err = fmt.Errorf("status %d with ready %t", resp.StatusCode, readiness.Ready)
	}
	return readiness, err
}

// WaitReady fails if sluice ends first.
func (r *Replica) WaitReady(ctx context.Context) error {
	return r.App.WaitUntil(ctx, func(ctx context.Context) error {
		readiness, err := r.Readiness(ctx)
		if err == nil && !readiness.Ready {
			err = fmt.Errorf("not ready: %+v", readiness)
		}
		return err
	})
}
