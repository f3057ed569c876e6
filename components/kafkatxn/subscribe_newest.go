package kafkatxn

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// pinNewest commits the present end as the offset of each partition that has none. Otherwise its next owner
// would start at a later end, past whatever had not been handled.
func (s *subscription) pinNewest(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	<-s.started
	client := s.client
	listEnds := sync.OnceValues(func() (kadm.ListedOffsets, error) { return kadm.NewClient(client).ListCommittedOffsets(ctx, s.topic) })
	pinned := map[int32]kgo.EpochOffset{}
	for partition, offset := range offsets[s.topic] {
		if offset.EpochOffset().Offset >= 0 {
			continue
		}
		ends, err := listEnds()
		end, listed := ends.Lookup(s.topic, partition)
		if err = cmp.Or(err, end.Err); err != nil || !listed {
			return nil, fmt.Errorf("find the end of partition %d: %w", partition, cmp.Or(err, error(kerr.UnknownTopicOrPartition)))
		}
		offsets[s.topic][partition] = kgo.NewOffset().At(end.Offset)
		pinned[partition] = kgo.EpochOffset{Epoch: -1, Offset: end.Offset}
	}
	var err error
	if len(pinned) > 0 {
		client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{s.topic: pinned},
			func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, commitErr error) {
				if err = commitErr; err != nil {
					return
				}
				for _, topic := range resp.Topics {
					for _, partition := range topic.Partitions {
						err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
					}
				}
			})
	}
	return offsets, err
}
