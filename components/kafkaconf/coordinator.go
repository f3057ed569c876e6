package kafkaconf

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/components/wait"
)

const coordinatorWait = 10 * time.Second

// AwaitCoordinator goes before a question about a group, and leaves any error to that question. A cluster
// makes its offsets topic only when it is first asked, and franz-go does not wait for that.
func AwaitCoordinator(ctx context.Context, admin *kadm.Client, group string) {
	ctx, cancel := context.WithTimeout(ctx, coordinatorWait)
	defer cancel()
	for errors.Is(admin.FindGroupCoordinators(ctx, group).Error(), kerr.CoordinatorNotAvailable) {
		if wait.For(ctx, 100*time.Millisecond) != nil {
			return
		}
	}
}
