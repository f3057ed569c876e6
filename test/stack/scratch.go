package stack

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
)

const (
	ramDisk     = "/dev/shm"
	ramDiskRoom = 8 << 30

	// Below the ephemeral range, so that no outgoing connection takes the port of a server that is restarting.
	firstPort, lastPort = 10000, 32000
)

// Dir is a temporary folder that is removed when this program ends, at the latest.
type Dir struct {
	Path  string
	guard *guard
}

// NewDir makes a temporary folder, on the RAM disk if that has room.
func NewDir(name string) (*Dir, error) {
	parent := os.TempDir()
	var disk syscall.Statfs_t
	if syscall.Statfs(ramDisk, &disk) == nil && disk.Bavail*uint64(disk.Bsize) >= ramDiskRoom {
		parent = ramDisk
	}
	path, err := os.MkdirTemp(parent, "sluice-"+name+"-")
	if err != nil {
		return nil, err
	}
	// The pause lets the servers that write there die first.
	guard, err := newGuard(`sleep 1; rm -rf "$1"`, path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return &Dir{Path: path, guard: guard}, nil
}

// Remove deletes the folder and all in it.
func (d *Dir) Remove() {
	if os.RemoveAll(d.Path) == nil {
		d.guard.dismiss()
	}
}

// A guard is a shell that runs a script once this program has ended, even by SIGKILL, which closes its input.
type guard struct {
	dismiss func()
}

func newGuard(script, argument string) (*guard, error) {
	cmd := exec.Command("sh", "-c", "read -r _; "+script, "sluice-guard", argument)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _ = cmd.Wait() }() // also keeps the pipe from the garbage collector
	return &guard{dismiss: func() { _ = cmd.Process.Kill() }}, nil
}

// reservations hold the UDP twin of each port handed out, which keeps other programs on this package off it.
var reservations struct {
	sync.Mutex
	held []net.PacketConn
}

// FreePort returns a loopback port that is unused, and reserved until this program ends.
// It panics if the machine has none.
func FreePort() int {
	var err error
	for range 1000 {
		port := firstPort + rand.IntN(lastPort-firstPort)
		if err = checkFree(port); err != nil {
			continue
		}
		var twin net.PacketConn
		if twin, err = net.ListenPacket("udp", loopback(port)); err != nil {
			continue
		}
		reservations.Lock()
		reservations.held = append(reservations.held, twin)
		reservations.Unlock()
		return port
	}
	panic(fmt.Errorf("no free port: %w", err))
}

// FreeAddr is FreePort as "127.0.0.1:port".
func FreeAddr() string { return loopback(FreePort()) }

func checkFree(port int) error {
	listener, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return err
	}
	return listener.Close()
}

// portFor returns the usual port of a server, if that is wanted, and else a free one.
func portFor(wantUsual bool, usual int) (int, error) {
	if !wantUsual {
		return FreePort(), nil
	}
	if err := checkFree(usual); err != nil {
		return 0, fmt.Errorf("port %d is taken; stop what listens there: %w", usual, err)
	}
	return usual, nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
