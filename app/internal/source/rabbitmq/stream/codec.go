package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is how a sub-batch is compressed. Snappy and LZ4 use their framed formats.
type Codec uint8

// The codecs, numbered as on the wire.
const (
	Uncompressed Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

func (c Codec) String() string {
	if c > Zstd {
		return fmt.Sprintf("codec %d", uint8(c))
	}
	return [...]string{"none", "gzip", "Snappy", "LZ4", "zstd"}[c]
}

var errPlainSize = errors.New("the data does not have the size that the sub-batch declares")

// decompress must fill plain exactly, so a small input cannot cost more than it declared.
func (c Codec) decompress(plain, stored []byte) error {
	var err error
	switch c {
	case Gzip, Snappy, LZ4:
		d := decompressors.Get().(*decompressor)
		err = d.run(c, plain, stored)
		d.input.Reset(nil)
		decompressors.Put(d)
	case Zstd:
		err = decompressZstd(plain, stored)
	default:
		err = errors.New("no such compression")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c, err)
	}
	return nil
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
})

func decompressZstd(plain, stored []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	decoded, err := decoder.DecodeAll(stored, plain[:0:len(plain)])
	if err != nil {
		return err
	}
	if len(decoded) != len(plain) {
		return errPlainSize
	}
	if len(plain) > 0 && &decoded[0] != &plain[0] { // the decoder moves out if it wants slack
		copy(plain, decoded)
	}
	return nil
}

type decompressor struct {
	input  bytes.Reader
	gzip   gzip.Reader
	snappy *s2.Reader
	lz4    *lz4.Reader
	excess [1]byte
}

var decompressors = sync.Pool{New: func() any {
	return &decompressor{snappy: s2.NewReader(nil, s2.ReaderAllocBlock(64<<10)), lz4: lz4.NewReader(nil)}
}}

func (d *decompressor) run(codec Codec, plain, stored []byte) error {
	d.input.Reset(stored)
	var output io.Reader
	switch codec {
	case Snappy:
		d.snappy.Reset(&d.input)
		output = d.snappy
	case LZ4:
		d.lz4.Reset(&d.input)
		output = d.lz4
	default:
		if err := d.gzip.Reset(&d.input); err != nil {
			return err
		}
		output = &d.gzip
	}
	// Not io.ReadFull: it drops an error, such as a bad checksum, that comes with the last bytes.
	for filled := 0; filled <= len(plain); {
		room := plain[filled:]
		if len(room) == 0 {
			room = d.excess[:]
		}
		n, err := output.Read(room)
		filled += n
		if errors.Is(err, io.EOF) {
			if filled == len(plain) {
				return nil
			}
			break
		}
		if err != nil {
			return err
		}
	}
	return errPlainSize
}
