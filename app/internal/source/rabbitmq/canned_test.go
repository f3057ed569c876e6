package rabbitmq

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"log/slog"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/source/rabbitmq/stream"
)

// These helpers build what a real broker cannot be made to send, and serve it over TCP.

func u16(v int) []byte   { return binary.BigEndian.AppendUint16(nil, uint16(v)) }
func u32(v int) []byte   { return binary.BigEndian.AppendUint32(nil, uint32(v)) }
func u64(v int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(v)) }

func wireFrame(key int, body ...[]byte) []byte {
	all := slices.Concat(body...)
	return slices.Concat(u32(4+len(all)), u16(key), u16(1), all)
}

// entry is a message with one data section.
func entry(body string) []byte {
	return slices.Concat(u32(8+len(body)), []byte{0, 0x53, 0x75, 0xb0}, u32(len(body)), []byte(body))
}

func entries(bodies ...string) (all []byte) {
	for _, body := range bodies {
		all = append(all, entry(body)...)
	}
	return all
}

func subBatch(codec stream.Codec, records, plainSize int, stored []byte) []byte {
	return slices.Concat([]byte{0x80 | byte(codec)<<4}, u16(records), u32(plainSize), u32(len(stored)), stored)
}

func gzipped(bodies ...string) []byte {
	var stored bytes.Buffer
	plain := entries(bodies...)
	w, _ := gzip.NewWriterLevel(&stored, gzip.StatelessCompression)
	_, _ = w.Write(plain)
	_ = w.Close()
	return subBatch(stream.Gzip, len(bodies), len(plain), stored.Bytes())
}

// Where a Deliver frame keeps the fields that tests change.
const (
	firstOffsetAt = 9 + 24
	dataSizeAt    = 9 + 36
)

func deliver(first int64, records int, data []byte) []byte {
	return wireFrame(8, []byte{0, 0x50, 0}, u16(1), u32(records), u64(1_700_000_000_000+first), u64(1), u64(first),
		u32(int(crc32.ChecksumIEEE(data))), u32(len(data)), make([]byte, 8), data)
}

// cannedReader reads from a server that accepts any login and subscription, and then calls serve.
func cannedReader(t testing.TB, settings *config.RabbitMQ, at position, serve func(io.Writer)) *reader {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		ok := slices.Concat(u32(0), u16(1))
		_, _ = conn.Write(slices.Concat(
			wireFrame(0x8011, ok, u32(0)), wireFrame(0x8012, ok, u32(1), u16(5), []byte("PLAIN")), wireFrame(0x8013, ok),
			wireFrame(0x14, u32(0), u32(60)), wireFrame(0x8015, ok, u32(0)), wireFrame(0x8007, ok)))
		go serve(conn)
		_, _ = io.Copy(io.Discard, conn)
	}()
	conn, err := stream.Dial(t.Context(), listener.Addr().String(), stream.Options{Mechanism: "PLAIN", Heartbeat: 10 * time.Second})
	require.NoError(t, err)
	feed, err := stream.NewFeed(t.Context(), conn, "canned", stream.First(), nil)
	require.NoError(t, err)
	s := New(settings, "test", slog.New(slog.DiscardHandler)).(*source)
	r := newReader(s.lane("canned", "", 0), feed, at)
	t.Cleanup(r.Close)
	return r
}

func readerOf(t testing.TB, at position, frames ...[]byte) *reader {
	return cannedReader(t, settingsFor(""), at, func(w io.Writer) { _, _ = w.Write(slices.Concat(frames...)) })
}
