package replica

import (
	"fmt"
	"os"
	"strings"
)

// PeakMemory is the largest resident size, in bytes, that a running process has had. It needs Linux.
func PeakMemory(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, err = fmt.Sscan(line, &kibibytes)
	return kibibytes << 10, err
}

// PeakMemory adds up the peaks of all processes.
func (r *Replica) PeakMemory() (total int64, err error) {
	for _, p := range r.Processes() {
		peak, err := PeakMemory(p.PID())
		if err != nil {
			return 0, err
		}
		total += peak
	}
	return total, nil
}
