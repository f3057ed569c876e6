package pluggable

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// SocketPath is where daprd looks for the component types state.NAME and pubsub.NAME.
// daprd reads the first variable, while its Kubernetes injector sets the second.
func SocketPath(name string) string {
	folder := cmp.Or(os.Getenv("DAPR_COMPONENTS_SOCKETS_FOLDER"), os.Getenv("DAPR_COMPONENT_SOCKETS_FOLDER"), "/tmp/dapr-components-sockets")
	return filepath.Join(folder, name+".sock")
}

// listen binds a socket aside and renames it into place: a daprd that found the file missing would exit.
func listen(path string) (*countingListener, error) {
	if limit := len(syscall.RawSockaddrUnix{}.Path); len(path) >= limit {
		return nil, fmt.Errorf("a socket's path must be shorter than %d bytes; choose a shorter folder", limit)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o770); err != nil {
		return nil, err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	// Of two servers that start together, the second must see the first.
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return nil, fmt.Errorf("lock its folder: %w", err)
	}
	if err := checkVacant(path); err != nil {
		return nil, err
	}

	// daprd skips folders, and this one is private until the socket has its permissions.
	aside, err := os.MkdirTemp(folder.Name(), "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(aside)
	bound := filepath.Join(aside, "s")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: bound})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err = os.Chmod(bound, 0o660); err == nil {
		err = os.Rename(bound, path)
	}
	if err != nil {
		listener.Close()
		return nil, err
	}
	return &countingListener{Listener: listener}, nil
}

func checkVacant(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return errors.New("a file that is no socket is in the way; remove it")
	}
	conn, err := net.Dial("unix", path)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot tell whether the socket is in use: %w", err)
	}
	conn.Close()
	return errors.New("another process is serving it; stop that one, or set DAPR_COMPONENTS_SOCKETS_FOLDER to another folder")
}

// countingListener knows when all of its connections have been closed.
type countingListener struct {
	net.Listener
	open sync.WaitGroup
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.open.Add(1)
	return &countedConn{conn, sync.OnceFunc(l.open.Done)}, nil
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c *countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
