package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// heapSlack is how far a large heap may grow between collections.
const heapSlack = 128 << 20

// boundHeapGrowth keeps a heap that is mostly stored state from doubling, as Go would let it.
func boundHeapGrowth() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
	for range time.Tick(250 * time.Millisecond) {
		metrics.Read(live)
		if wanted := int(min(max(100*heapSlack/(live[0].Value.Uint64()+1), 15), 100)); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}
