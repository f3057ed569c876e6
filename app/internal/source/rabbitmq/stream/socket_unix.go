//go:build unix

package stream

import (
	"net"
	"syscall"
)

// arrivalProbe gives a function that tells, without waiting, whether the kernel holds unread bytes.
func arrivalProbe(conn *net.TCPConn) (func() bool, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var (
		first [1]byte
		n     int
	)
	peek := func(fd uintptr) { n, _, _ = syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK) }
	return func() bool { return raw.Control(peek) == nil && n > 0 }, nil
}
