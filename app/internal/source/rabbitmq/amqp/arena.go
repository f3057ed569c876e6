package amqp

import (
	"unsafe"

	"sluice/app/internal/record"
)

// keptArenaBytes is how much memory an Arena may keep however little of it was used.
const keptArenaBytes = 1 << 20

const headerSize = int(unsafe.Sizeof(record.Header{}))

// Arena holds what the records of one batch need beyond their messages: rendered values and
// header lists. Slices handed out stay valid until Reset, because growing leaves the old memory
// to them. The zero value is ready.
type Arena struct {
	text    []byte
	headers []record.Header
}

// Size is the number of bytes in use.
func (a *Arena) Size() int { return len(a.text) + len(a.headers)*headerSize }

// Reset makes the memory free for the next batch, and lets go of what one outsized batch left behind.
func (a *Arena) Reset() {
	if held := cap(a.text) + cap(a.headers)*headerSize; held > max(keptArenaBytes, 8*a.Size()) {
		*a = Arena{}
	}
	a.truncate(0, 0)
}

func (a *Arena) truncate(text, headers int) {
	clear(a.headers[headers:]) // they would keep old messages alive
	a.text, a.headers = a.text[:text], a.headers[:headers]
}

func (a *Arena) write(text string) { a.text = append(a.text, text...) }

// textSince is never nil, because nil means null.
func (a *Arena) textSince(start int) []byte {
	if start == len(a.text) {
		return []byte{}
	}
	return a.text[start:len(a.text):len(a.text)]
}

func (a *Arena) addHeader(key, value []byte) {
	a.headers = append(a.headers, record.Header{Key: key, Value: value})
}

func (a *Arena) headersSince(start int) []record.Header {
	if start == len(a.headers) {
		return nil
	}
	return a.headers[start:len(a.headers):len(a.headers)]
}
