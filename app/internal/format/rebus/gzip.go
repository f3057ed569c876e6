package rebus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"

	"sluice/app/internal/record"
)

const (
	// MaxUnzippedBytes is the most that a compressed body may hold.
	MaxUnzippedBytes = 16 << 20
	// zipFromBytes is Rebus's default.
	zipFromBytes = 1024
)

// Growth is the memory that reading a record takes beyond its own. A source counts it against the
// size of a batch, so that many small bodies cannot unzip to one that is huge.
func Growth(r *record.Record) int {
	if find(r.Headers, headerEncoding) == nil {
		return 0
	}
	return int(min(declaredSize(r.Value), MaxUnzippedBytes))
}

// declaredSize reads the trailer, which unzip holds the body to.
func declaredSize(zipped []byte) uint32 {
	if len(zipped) < 4 {
		return 0
	}
	return binary.LittleEndian.Uint32(zipped[len(zipped)-4:])
}

var (
	unzippers = sync.Pool{New: func() any { return new(gzip.Reader) }}
	zippers   = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
)

func unzip(zipped []byte) ([]byte, error) {
	from := unzippers.Get().(*gzip.Reader)
	defer unzippers.Put(from)
	if err := from.Reset(bytes.NewReader(zipped)); err != nil {
		return nil, fmt.Errorf("its body is not gzip, though %s says so: %w", headerEncoding, err)
	}
	size := declaredSize(zipped)
	if size > MaxUnzippedBytes {
		return nil, fmt.Errorf("its gzip body is cut short, or unzips to %d bytes, and the limit is %d", size, MaxUnzippedBytes)
	}
	body, err := io.ReadAll(io.LimitReader(from, int64(size)+1))
	if err == nil && len(body) != int(size) {
		err = errors.New("it is not of the size that its trailer gives")
	}
	if err != nil {
		return nil, fmt.Errorf("its gzip body is damaged: %w", err)
	}
	return body, nil
}

func zip(into *bytes.Buffer, body []byte) []byte {
	to := zippers.Get().(*gzip.Writer)
	defer zippers.Put(to)
	into.Reset()
	to.Reset(into)
	_, _ = to.Write(body) // A buffer takes all.
	_ = to.Close()
	return into.Bytes()
}
