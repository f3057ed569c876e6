// Package operate is what an operator can see of and do to the pipelines of an app.
package operate

import (
	"context"

	"sluice/app/internal/supervisor"
)

// Operator works on the pipelines of one supervisor. Its methods are safe for concurrent use.
type Operator struct {
	pipelines *supervisor.Supervisor
}

// New makes an operator, which the caller must close.
func New(_ context.Context, pipelines *supervisor.Supervisor) *Operator {
	return &Operator{pipelines: pipelines}
}

// Close ends the operator's work in the background.
func (o *Operator) Close() {}
