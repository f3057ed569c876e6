//go:build !unix

package stream

import "net"

// arrivalProbe cannot look into the kernel here, which only makes batches smaller.
func arrivalProbe(*net.TCPConn) (func() bool, error) { return func() bool { return false }, nil }
