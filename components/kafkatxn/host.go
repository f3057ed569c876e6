// Package kafkatxn holds two Dapr components on Kafka transactions: the state store
// state.kafka-txn and the pubsub pubsub.kafka-txn.
//
// One rule gives ETags, fencing and exactly-once. To write a scope of keys, a process takes the
// scope's transactional id, reads the scope to its end, compares ETags and commits. It goes on
// without rereading until its first error.
package kafkatxn

import (
	"log/slog"
	"sync"
)

// Host joins the component instances of one process, so that a publish can share a transaction
// with a state write.
type Host struct {
	log *slog.Logger

	mu     sync.Mutex
	claims map[string]*claim // by the ETag that each set
}

// NewHost makes a Host with no instances.
func NewHost(log *slog.Logger) *Host {
	return &Host{log: log, claims: map[string]*claim{}}
}

// remember replaces any earlier claim of the same key.
func (h *Host) remember(etag string, c *claim) {
	h.forget(func(old *claim) bool { return old.store == c.store && old.key == c.key })
	h.mu.Lock()
	defer h.mu.Unlock()
	h.claims[etag] = c
}

func (h *Host) forget(match func(*claim) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for etag, c := range h.claims {
		if match(c) {
			delete(h.claims, etag)
		}
	}
}

func (h *Host) claim(etag string) *claim {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.claims[etag]
}
