package catalog

import (
	"context"
	"sync"

	"sluice/app/internal/supervisor"
	"sluice/components/wait"
)

// ReportStranded stands in for Follow where a catalog of this kind cannot be made. It reports the
// cause as a problem if any state store holds entries, since those ran before and now do not.
func ReportStranded(ctx context.Context, kind string, pipelines *supervisor.Supervisor, cause error) {
	env := pipelines.Env()
	var asking sync.WaitGroup
	for _, store := range env.Resources.Names("state") {
		asking.Go(func() {
			documents, err := env.Runtime.Documents(ctx, store)
			if err != nil {
				return // This sluice cannot use the store at all.
			}
			stored := shelf[struct{}]{kind: kind, documents: documents}
			entries, err := stored.revisions(ctx)
			for err != nil && wait.For(ctx, retryPeriod) == nil {
				entries, err = stored.revisions(ctx)
			}
			if len(entries) > 0 {
				pipelines.Report(kind, cause)
				env.Log.Error("stored definitions do not run", "origin", kind, "store", store, "count", len(entries), "error", cause)
			}
		})
	}
	asking.Wait()
}
