package kafka

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// protocolName carries the version of the user data in subscriptions and assignments. The rest of
// both is that of any consumer, so that Kafka's tools show who reads what.
const protocolName = "sluice-lanes-v1"

// claims are what a member tells the leader.
type claims struct {
	Wanted []int `json:"wanted"`
	Held   []int `json:"held"`
}

func encodeClaims(c claims, found *layout) []byte {
	subscription := kmsg.ConsumerMemberMetadata{Topics: slices.Sorted(maps.Keys(found.topics))}
	subscription.UserData, _ = json.Marshal(c) // numbers always encode
	return subscription.AppendTo(nil)
}

func decodeAssignment(encoded []byte) (lanes []int, ours bool) {
	var assignment kmsg.ConsumerMemberAssignment
	ours = assignment.ReadFrom(encoded) == nil && json.Unmarshal(assignment.UserData, &lanes) == nil
	return lanes, ours
}

func assignments(members []kmsg.JoinGroupResponseMember, found *layout) (all []kmsg.SyncGroupRequestGroupAssignment) {
	claimed := make([]claims, len(members))
	for i, m := range members {
		var subscription kmsg.ConsumerMemberMetadata
		if subscription.ReadFrom(m.ProtocolMetadata) != nil || json.Unmarshal(subscription.UserData, &claimed[i]) != nil {
			claimed[i] = claims{}
		}
	}
	for i, lanes := range balance(claimed) {
		byTopic := map[string][]int32{}
		for number, share := range found.shares {
			if slices.Contains(lanes, number) {
				for _, p := range share {
					byTopic[p.topic] = append(byTopic[p.topic], p.index)
				}
			}
		}
		var assignment kmsg.ConsumerMemberAssignment
		for name, partitions := range byTopic {
			assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: name, Partitions: partitions})
		}
		assignment.UserData, _ = json.Marshal(lanes) // numbers always encode
		all = append(all, kmsg.SyncGroupRequestGroupAssignment{MemberID: members[i].MemberID, MemberAssignment: assignment.AppendTo(nil)})
	}
	return all
}

// balance gives each member's lanes. It evens them out with the fewest moves, and gives nobody a
// lane that is to move, so that its holder lets go of it first.
func balance(members []claims) [][]int {
	wanting, holder, owner, load := map[int][]int{}, map[int]int{}, map[int]int{}, make([]int, len(members))
	for i, m := range members {
		for _, lane := range m.Wanted {
			wanting[lane] = append(wanting[lane], i)
			if _, taken := holder[lane]; !taken && slices.Contains(m.Held, lane) {
				holder[lane], owner[lane] = i, i
				load[i]++
			}
		}
	}
	lanes := slices.Sorted(maps.Keys(wanting))
	for moved := true; moved; {
		moved = false
		// Free lanes are placed before any is taken from its holder.
		for _, free := range []bool{true, false} {
			for _, lane := range lanes {
				least := slices.MinFunc(wanting[lane], func(a, b int) int { return load[a] - load[b] })
				current, owned := owner[lane]
				if owned && (free || load[current] <= load[least]+1) {
					continue
				}
				if owned {
					load[current]--
				}
				owner[lane], moved = least, true
				load[least]++
			}
		}
	}
	assigned := make([][]int, len(members))
	for _, lane := range lanes {
		if last, held := holder[lane]; !held || last == owner[lane] {
			assigned[owner[lane]] = append(assigned[owner[lane]], lane)
		}
	}
	return assigned
}
