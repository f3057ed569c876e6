package stream

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// socket bounds each wait on the peer. It lies below TLS, so that any byte counts as life.
type socket struct {
	net.Conn
	patience time.Duration
	reads    uint64
}

func (s *socket) Read(p []byte) (int, error) {
	if err := s.SetReadDeadline(time.Now().Add(s.patience)); err != nil {
		return 0, err
	}
	s.reads++
	n, err := s.Conn.Read(p)
	return n, s.explain(err)
}

func (s *socket) Write(p []byte) (int, error) {
	if err := s.SetWriteDeadline(time.Now().Add(s.patience)); err != nil {
		return 0, err
	}
	n, err := s.Conn.Write(p)
	return n, s.explain(err)
}

func (s *socket) explain(err error) error {
	if err != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%w for %s", ErrSilent, s.patience)
	}
	return err
}
