package kafka

import (
	"context"
	"fmt"

	"sluice/app/internal/pipeline"
)

// recreated resumes at offset 0. If that is gone too, the next gap says so.
func (r *reader) recreated(p partition, stored entry) error {
	return &pipeline.GapError{Partition: p.String(), Resume: r.at.with(p, 0).encode(), Reason: fmt.Sprintf(
		"topic %q was recreated, or is on another cluster: %s stood at offset %d of the topic with id %s, and the id is now %s, which begins again at offset 0",
		p.topic, p, stored.offset, stored.id, p.id)}
}

// gap explains why a broker does not have the offset at which the reader stands.
func (r *reader) gap(ctx context.Context, p piece) error {
	first, end, err := r.lane.bounds(ctx, p.partition)
	if err != nil {
		return err
	}
	offset := r.at[p.entry].offset
	resume, reason := first, fmt.Sprintf("%s is to be read from offset %d, and now begins at %d: the records between were deleted", p.log, offset, first)
	if offset >= first {
		if p.diverged() {
			end = p.DivergingEpoch.EndOffset
		}
		resume = max(first, min(offset, end))
		reason = fmt.Sprintf("%s is to be read from offset %d, and its log was truncated to offset %d", p.log, offset, resume)
	}
	return &pipeline.GapError{Partition: p.origin.Partition, Reason: reason, Resume: r.at.with(p.partition, resume).encode()}
}
