package proxy

import (
	"bytes"
	"io"
	"sync"
)

// Hold gives an address for a server, on which a request that holds some text waits until release
// is called, even if its sender has gone. held is closed when the first one waits.
func (p *Proxy) Hold(server, text string) (address string, held <-chan struct{}, release func()) {
	waiting, released := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(waiting) })
	address = p.listen([]string{server}, func(l *link, requests io.Reader) {
		buffer := make([]byte, 64<<10)
		for {
			n, readErr := requests.Read(buffer)
			if bytes.Contains(buffer[:n], []byte(text)) {
				announce()
				<-released
			}
			if _, err := l.server.Write(buffer[:n]); err != nil || readErr != nil {
				return
			}
		}
	})
	return address, waiting, sync.OnceFunc(func() { close(released) })
}
