package stream

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func compress(t require.TestingT, codec Codec, plain []byte) []byte {
	var (
		stored bytes.Buffer
		w      io.WriteCloser
		err    error
	)
	switch codec {
	case Gzip:
		w = gzip.NewWriter(&stored)
	case Snappy:
		w = snappy.NewBufferedWriter(&stored)
	case LZ4:
		framed := lz4.NewWriter(&stored)
		w, err = framed, framed.Apply(lz4.BlockSizeOption(lz4.Block64Kb))
	case Zstd:
		w, err = zstd.NewWriter(&stored, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
	default:
		return plain
	}
	require.NoError(t, err)
	_, err = w.Write(plain)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return stored.Bytes()
}

func plainBody(messages ...[]byte) (body []byte) {
	for _, message := range messages {
		body = append(binary.BigEndian.AppendUint32(body, uint32(len(message))), message...)
	}
	return body
}

func subBatchEntry(t require.TestingT, codec Codec, messages ...[]byte) []byte {
	plain := plainBody(messages...)
	stored := compress(t, codec, plain)
	return append(frame{}.u8(subBatchBit|uint8(codec)<<4).u16(uint16(len(messages))).u32(uint32(len(plain))).u32(uint32(len(stored))), stored...)
}

func allocate(size int) []byte { return make([]byte, size) }

func TestSubBatchesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		codec := Codec(rapid.IntRange(0, int(Zstd)).Draw(t, "codec"))
		messages := rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 1, 20).Draw(t, "messages")
		messages[0] = bytes.Repeat(messages[0], rapid.IntRange(1, 20_000).Draw(t, "repeats"))
		data := append(subBatchEntry(t, codec, messages...), "rest"...)

		_, _, isMessage := CutMessage(data)
		require.False(t, isMessage)
		batch, rest, ok := CutSubBatch(data)
		require.True(t, ok)
		require.Equal(t, "rest", string(rest))
		plain, err := batch.Unpack(allocate)
		require.NoError(t, err)
		require.Equal(t, plainBody(messages...), plain)
	})
}

func TestCompressedDataMustMatchItsDeclaration(t *testing.T) {
	for codec := Gzip; codec <= Zstd; codec++ {
		good, _, _ := CutSubBatch(subBatchEntry(t, codec, bytes.Repeat([]byte("abc"), 100_000)))
		for name, damage := range map[string]func(*SubBatch){
			"a bomb":      func(b *SubBatch) { b.PlainSize = 10 },
			"a byte more": func(b *SubBatch) { b.PlainSize-- },
			"a byte less": func(b *SubBatch) { b.PlainSize++ },
			"cut short":   func(b *SubBatch) { b.Stored = b.Stored[:len(b.Stored)/2] },
			"a bad end":   func(b *SubBatch) { b.Stored[len(b.Stored)-1] ^= 0x55 },
		} {
			batch := good
			batch.Stored = slices.Clone(good.Stored)
			damage(&batch)
			_, err := batch.Unpack(allocate)
			require.ErrorContains(t, err, codec.String(), name)

			_, err = good.Unpack(allocate)
			require.NoError(t, err, "the decompressor works again after %s", name)
		}
	}
}

func TestOversizedSubBatchIsRefusedBeforeAllocating(t *testing.T) {
	_, err := SubBatch{Codec: Zstd, Records: 1, PlainSize: MaxSubBatch + 1}.Unpack(func(int) []byte {
		t.Fatal("memory was set aside")
		return nil
	})
	require.ErrorContains(t, err, "the limit is 64 MiB")
}

func FuzzSubBatch(f *testing.F) {
	for codec := range Zstd + 1 {
		f.Add(subBatchEntry(f, codec, []byte("one"), nil, bytes.Repeat([]byte("three"), 20)))
	}
	room := make([]byte, MaxSubBatch)
	f.Fuzz(func(t *testing.T, data []byte) {
		batch, rest, ok := CutSubBatch(data)
		if !ok {
			return
		}
		require.Len(t, data, subBatchHeaderSize+len(batch.Stored)+len(rest))
		plain, err := batch.Unpack(func(size int) []byte { return room[:size:size] })
		if err != nil {
			return
		}
		for range batch.Records {
			_, plain, ok = CutMessage(plain)
			require.True(t, ok)
		}
		require.Empty(t, plain)
	})
}
