package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Between collections the heap may grow by a quarter, within these bounds, and always by 15%.
const (
	leastSlack = 32 << 20
	mostSlack  = 128 << 20
)

// boundHeapGrowth replaces Go's doubling, which collects a small heap hundreds of times a second, and
// wastes much beside a large one that is mostly buffers or stored state.
func boundHeapGrowth() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
	for range time.Tick(250 * time.Millisecond) {
		metrics.Read(live)
		size := max(live[0].Value.Uint64(), leastSlack/4)
		if wanted := max(int(100*min(max(size/4, leastSlack), mostSlack)/size), 15); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}
