package ledger

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"
)

// Report compares a topic with what was published.
type Report struct {
	Records int // as read, repeats included
	Lost    int
	Doubled int
	// Reordered counts records that first came after a later one of their stream, in one partition.
	Reordered int
	// Renamed counts repeats whose id or source differs from the first.
	Renamed int
	// Foreign counts records that were never published.
	Foreign int
	// LongestStall is the longest time between two new records of one stream.
	LongestStall time.Duration
}

// ExactlyOnce reports whether each record came once and in order.
func (r Report) ExactlyOnce() bool { return r.AtLeastOnce() && r.Doubled == 0 && r.Reordered == 0 }

// AtLeastOnce reports whether each record came, always under one identity.
func (r Report) AtLeastOnce() bool { return r.Lost == 0 && r.Renamed == 0 && r.Foreign == 0 }

func (r Report) String() string {
	return fmt.Sprintf("%d records: %d lost, %d doubled, %d reordered, %d renamed, %d foreign; longest stall %s",
		r.Records, r.Lost, r.Doubled, r.Reordered, r.Renamed, r.Foreign, r.LongestStall.Round(100*time.Millisecond))
}

// book keeps the count. It does no I/O.
type book struct {
	report   Report
	accounts map[string]*account
}

// account is one stream.
type account struct {
	identities []uint32      // by number; 0 if not seen
	highest    map[int32]int // by partition, plus one
	movedAt    time.Time
}

func (b *book) enter(partition int32, event []byte, now time.Time) {
	b.report.Records++
	stream := between(event, `"stream":"`, `"`)
	n, err := strconv.Atoi(string(between(event, `"n":`, `,`)))
	id, source := between(event, `"id":"`, `"`), between(event, `"source":"`, `"`)
	if err != nil || len(id) == 0 || len(source) == 0 {
		b.report.Foreign++
		return
	}
	a := b.accounts[string(stream)]
	if a == nil {
		a = &account{highest: map[int32]int{}, movedAt: now}
		b.accounts[string(stream)] = a
	}
	if n >= len(a.identities) {
		a.identities = append(a.identities, make([]uint32, n+1-len(a.identities))...)
	}
	identity := crc32.Update(crc32.ChecksumIEEE(source), crc32.IEEETable, id) | 1
	if first := a.identities[n]; first != 0 {
		b.report.Doubled++
		if first != identity {
			b.report.Renamed++
		}
		return
	}
	if n < a.highest[partition] {
		b.report.Reordered++
	}
	b.report.LongestStall = max(b.report.LongestStall, now.Sub(a.movedAt))
	a.identities[n], a.highest[partition], a.movedAt = identity, max(a.highest[partition], n+1), now
}

func between(text []byte, start, end string) []byte {
	_, rest, _ := bytes.Cut(text, []byte(start))
	inner, _, _ := bytes.Cut(rest, []byte(end))
	return inner
}

// close takes how many messages each stream got.
func (b *book) close(published map[string]int) Report {
	report := b.report
	for _, count := range published {
		report.Lost += count
	}
	for stream, a := range b.accounts {
		for n, identity := range a.identities {
			switch {
			case identity == 0:
			case n < published[stream]:
				report.Lost--
			default:
				report.Foreign++
			}
		}
	}
	return report
}
