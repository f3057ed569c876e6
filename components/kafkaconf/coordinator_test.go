package kafkaconf

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAGroupIsAskedAboutOnceItHasACoordinator(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	defer cluster.Close()
	for range 3 {
		cluster.ControlKey(kmsg.FindCoordinator.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			resp := req.ResponseKind().(*kmsg.FindCoordinatorResponse)
			resp.Coordinators = []kmsg.FindCoordinatorResponseCoordinator{{Key: "g", ErrorCode: kerr.CoordinatorNotAvailable.Code}}
			return resp, nil, true
		})
	}
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	require.NoError(t, err)
	defer admin.Close()
	_, err = admin.DescribeGroups(t.Context(), "g")
	require.ErrorContains(t, err, "COORDINATOR_NOT_AVAILABLE", "franz-go now waits by itself")

	AwaitCoordinator(t.Context(), admin, "g")
	_, err = admin.DescribeGroups(t.Context(), "g")
	require.NoError(t, err)
}
