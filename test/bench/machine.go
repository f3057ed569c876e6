package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"sluice/test/stack"
)

// clockTick is the unit of CPU times in /proc.
const clockTick = 10 * time.Millisecond

type cpuTimes struct{ own, kafka, rabbitMQ time.Duration }

// add adds what was used between two readings.
func (c *cpuTimes) add(from, to cpuTimes) {
	c.own += to.own - from.own
	c.kafka += to.kafka - from.kafka
	c.rabbitMQ += to.rabbitMQ - from.rabbitMQ
}

func (a *arena) readCPU(j job) (cpuTimes, error) {
	own, ownErr := cpuTime(j.processes...)
	kafka, kafkaErr := cpuTime(a.Kafka.Nodes[0].Process)
	rabbitMQ, rabbitErr := cpuTime(a.RabbitMQ.Nodes[0].Process)
	return cpuTimes{own, kafka, rabbitMQ}, errors.Join(ownErr, kafkaErr, rabbitErr)
}

// cpuTime is the user and system time of all threads of the processes.
func cpuTime(processes ...*stack.Process) (total time.Duration, err error) {
	for _, p := range processes {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
		if err != nil {
			return 0, err
		}
		const utime, stime = 11, 12 // counted from the field after the name, which may hold spaces
		for _, field := range bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])[utime : stime+1] {
			ticks, err := strconv.Atoi(string(field))
			if err != nil {
				return 0, err
			}
			total += time.Duration(ticks) * clockTick
		}
	}
	return total, nil
}

func hardware() string {
	kibibytes, _ := strconv.ParseFloat(procValue("/proc/meminfo", `MemTotal:\s*(\d+)`), 64)
	return fmt.Sprintf("%d cores (%s), %.0f GiB, %s/%s", runtime.NumCPU(),
		procValue("/proc/cpuinfo", `model name\s*: (.*)`), kibibytes/(1<<20), runtime.GOOS, runtime.GOARCH)
}

func procValue(file, pattern string) string {
	text, _ := os.ReadFile(file)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

// touchRAMDisk writes and frees the memory that the next topic will take. A virtual machine may hand
// unused pages back to its host, and then writes to them several times slower, at random.
func touchRAMDisk(size int) error {
	dir, err := stack.NewDir("touch")
	if err != nil {
		return err
	}
	defer dir.Remove()
	file, err := os.Create(filepath.Join(dir.Path, "zeros"))
	if err != nil {
		return err
	}
	defer file.Close()
	for zeros := make([]byte, 1<<20); size > 0 && err == nil; size -= len(zeros) {
		_, err = file.Write(zeros)
	}
	return err
}
