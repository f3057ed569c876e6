package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/test/replica"
)

// callRate is calls a second.
type callRate float64

func (r callRate) String() string { return fmt.Sprintf("%.0f calls/s", float64(r)) }

func medianCalls(runs []callRate) callRate {
	return callRate(median(runs, func(r callRate) float64 { return float64(r) }))
}

func measureCalls(ctx context.Context, c *callee, start func(*callee) (job, error)) (callRate, error) {
	defer c.Close()
	j, err := start(c)
	if err != nil {
		return 0, err
	}
	select {
	case err = <-c.ended:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(patience):
		err = fmt.Errorf("the function did not get %d calls within %s", c.wanted, patience)
	}
	if err == nil && c.verify != nil {
		err = c.verify()
	}
	if err != nil {
		return 0, errors.Join(j.explain(err), j.stop(ctx))
	}
	return callRate(float64(c.wanted-c.wanted/10-1) / c.to.Sub(c.from).Seconds()), j.stop(ctx)
}

func (a *arena) startFunctionReplica(ctx context.Context, resources string, options replica.Options) (job, error) {
	return a.startResources(ctx, options.Mode, resources)
}
