package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"

	"sluice/app/internal/record"
	"sluice/components/wait"
)

const (
	// gatherTime lets lanes that come or go together cause one rebalance.
	gatherTime = 20 * time.Millisecond
	// A lane changes hands in two rebalances, so heartbeats are quick for a while after the first.
	quickBeat, quickSpell = 200 * time.Millisecond, 3 * time.Second
	// leaveTimeout bounds the farewell, which only spares the others a wait.
	leaveTimeout = time.Second
)

var errStrangers = errors.New("another program is consuming in it; stop that, or set source.kafka.group to another")

// member speaks Kafka's classic group protocol for one replica. Lanes run on through a rebalance;
// one that is to move is given to its next owner only when the last has let go of it.
type member struct {
	*group
	id         string
	generation int32
	// joined is what the group was last told, or nil if it must be joined again.
	joined   *claims
	outdated chan struct{} // of the layout that it was told
	assigned []int
	joinedAt time.Time
	// heardAt is when the last request that kept the session alive was answered.
	heardAt   time.Time
	mirrorLog rate.Sometimes
}

func (m *member) run() {
	defer m.leave()
	m.mirrorLog.Interval, m.heardAt = time.Minute, time.Now()
	for {
		pause := m.sessionTimeout / 4
		if err := m.step(); err != nil || time.Since(m.joinedAt) < quickSpell {
			m.fail(err)
			pause = quickBeat
		}
		select {
		case <-time.After(pause):
		case <-m.changed:
			_ = wait.For(m.life, gatherTime) // the end is seen below
		case <-m.life.Done():
		}
		if m.life.Err() != nil {
			return
		}
	}
}

func (m *member) step() error {
	now := m.claims()
	if len(now.Wanted) == 0 {
		m.leave()
		m.heardAt = time.Now()
		return nil
	}
	if m.id != "" {
		m.mirror(m.life)
	}
	if m.isCurrent(now) {
		if err := m.heartbeat(); !errors.Is(err, kerr.RebalanceInProgress) {
			return err
		}
	}
	return m.join(now)
}

func (m *member) isCurrent(now claims) bool {
	if m.joined == nil || !slices.Equal(now.Wanted, m.joined.Wanted) || m.outdated != m.source.layout.Load().outdated {
		return false
	}
	handedBack := func(lane int) bool { return !slices.Contains(m.assigned, lane) && !slices.Contains(now.Held, lane) }
	return !slices.ContainsFunc(m.joined.Held, handedBack)
}

// fail keeps the lanes for as long as the group may still count this member in.
func (m *member) fail(err error) {
	explained := m.explain(err)
	switch {
	case err == nil || m.life.Err() != nil:
	case errors.Is(err, kerr.UnknownMemberID):
		m.id, m.joined = "", nil
		m.settle(nil, errReassigned)
	case errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.RebalanceInProgress):
		m.joined = nil
	case time.Since(m.heardAt) > m.sessionTimeout || errors.Is(err, errStrangers) || errors.As(err, new(*kerr.Error)) && !kerr.IsRetriable(err):
		m.joined = nil
		m.settle(nil, explained)
	}
}

func (m *member) heartbeat() error {
	ctx, cancel := context.WithTimeout(m.life, m.sessionTimeout)
	defer cancel()
	req := kmsg.NewPtrHeartbeatRequest()
	req.Group, req.MemberID, req.Generation = m.source.options.Group, m.id, m.generation
	resp, err := req.RequestWith(ctx, m.source.client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err == nil {
		m.heardAt = time.Now()
		m.settle(m.assigned, errReassigned)
	}
	return err
}

func (m *member) join(now claims) error {
	m.joined = nil
	found, rebalanceTimeout := m.source.layout.Load(), 2*m.sessionTimeout
	ctx, cancel := context.WithTimeout(m.life, rebalanceTimeout+requestTimeout)
	defer cancel()
	req := kmsg.NewPtrJoinGroupRequest()
	req.Group, req.MemberID, req.ProtocolType = m.source.options.Group, m.id, "consumer"
	req.SessionTimeoutMillis, req.RebalanceTimeoutMillis = int32(m.sessionTimeout.Milliseconds()), int32(rebalanceTimeout.Milliseconds())
	req.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocolName, Metadata: encodeClaims(now, found)}}
	resp, err := req.RequestWith(ctx, m.source.client)
	if err != nil {
		return err
	}
	switch err := kerr.ErrorForCode(resp.ErrorCode); {
	case errors.Is(err, kerr.MemberIDRequired) && m.id == "" && resp.MemberID != "":
		m.id = resp.MemberID
		return m.join(now)
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return errStrangers
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return fmt.Errorf("%w; set source.kafka.sessionTimeout to the broker's group.min.session.timeout.ms", err)
	case err != nil:
		return err
	}
	m.id, m.generation = resp.MemberID, resp.Generation
	if m.assigned, err = m.sync(ctx, resp, found); err != nil {
		return err
	}
	m.joined, m.outdated, m.joinedAt, m.heardAt = &now, found.outdated, time.Now(), time.Now()
	m.settle(m.assigned, errReassigned)
	return nil
}

func (m *member) sync(ctx context.Context, joined *kmsg.JoinGroupResponse, found *layout) ([]int, error) {
	req := kmsg.NewPtrSyncGroupRequest()
	req.Group, req.MemberID, req.Generation = m.source.options.Group, m.id, m.generation
	req.ProtocolType, req.Protocol = joined.ProtocolType, joined.Protocol
	req.GroupAssignment = assignments(joined.Members, found) // only the leader is told of members
	resp, err := req.RequestWith(ctx, m.source.client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	lanes, ours := decodeAssignment(resp.MemberAssignment)
	if !ours {
		// A group on the newer consumer protocol lets anyone in, and the broker assigns.
		m.leave()
		return nil, errStrangers
	}
	return lanes, nil
}

// mirror only warns, because nothing but lag tools reads what it writes.
func (m *member) mirror(ctx context.Context) {
	err := m.mirrorWith(func(positions map[int]record.Position) error { return m.commit(ctx, positions) })
	if err != nil && ctx.Err() == nil && m.joined != nil && !errors.Is(err, kerr.RebalanceInProgress) {
		m.mirrorLog.Do(func() {
			m.source.options.Log.Warn("the consumer group's offsets lag behind the stored positions", "error", m.explain(err))
		})
	}
}

func (m *member) commit(ctx context.Context, positions map[int]record.Position) error {
	ctx, cancel := context.WithTimeout(ctx, m.sessionTimeout/2)
	defer cancel()
	found := m.source.layout.Load()
	var all position
	for _, encoded := range positions {
		at, err := decodePosition(encoded)
		if err != nil {
			return err
		}
		all = append(all, slices.DeleteFunc(at, func(e entry) bool {
			t, exists := found.topics[e.topic]
			return !exists || t.id != e.id
		})...)
	}
	if all.sort(); len(all) == 0 {
		return nil
	}
	req, signature := kmsg.NewPtrOffsetCommitRequest(), found.signature()
	req.Group, req.MemberID, req.Generation = m.source.options.Group, m.id, m.generation
	for i, e := range all {
		if i == 0 || e.topic != all[i-1].topic {
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: e.topic, TopicID: e.id})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: e.index, Offset: e.offset, LeaderEpoch: e.epoch, Metadata: &signature})
	}
	resp, err := req.RequestWith(ctx, m.source.client)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}

func (m *member) leave() {
	if m.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	// A rebalance that was cut short refuses the first try. An empty group takes the second, from no member.
	m.mirror(ctx)
	defer m.mirror(ctx)
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group, req.MemberID, req.Members = m.source.options.Group, m.id, []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}
	_, _ = req.RequestWith(ctx, m.source.client) // unheard, the session runs out
	m.id, m.generation, m.joined = "", -1, nil
}
