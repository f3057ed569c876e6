package kafkatxn

import (
	"bytes"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/components/commit"
)

// linger fills batches under a backlog. A commit flushes at once.
const linger = 2 * time.Millisecond

// batchLayout is how a writer's records become Kafka batches. The client is made before its
// topics and their pubsub are known, so it asks here.
type batchLayout struct {
	limits     sync.Map // bytes by topic
	compressor atomic.Pointer[kgo.Compressor]
}

func (l *batchLayout) options() []kgo.Opt {
	return []kgo.Opt{
		kgo.ProducerLinger(linger),
		kgo.RecordPartitioner(partitioner{}),
		kgo.WithCompressor(l),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			if limit, known := l.limits.Load(topic); known {
				return limit.(int32)
			}
			return maxKeyBytes + maxValueBytes + 1024
		}),
	}
}

func (l *batchLayout) use(set *recordSet) {
	for _, to := range set.targets {
		l.limits.Store(to.name, int32(to.limits.bytes))
	}
	l.compressor.Store(&set.targets[0].compressor)
}

// Compress implements kgo.Compressor.
func (l *batchLayout) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	if compressor := l.compressor.Load(); compressor != nil && *compressor != nil {
		return (*compressor).Compress(dst, src, flags...)
	}
	return nil, kgo.CodecNone
}

// partitioner places a record as its commit.Record said.
type partitioner struct{ byKey kgo.TopicPartitioner }

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return partitioner{byKey: kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

func (partitioner) RequiresConsistency(*kgo.Record) bool { return true }

func (p partitioner) Partition(r *kgo.Record, partitions int) int {
	if r.Partition == commit.ByKey {
		return p.byKey.Partition(r, partitions)
	}
	return int(r.Partition) % partitions
}
