package stream

import (
	"bytes"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// script is a peer that has already said all that it will.
type script struct {
	net.Conn
	says  io.Reader
	heard bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)     { return s.says.Read(p) }
func (s *script) Write(p []byte) (int, error)    { return s.heard.Write(p) }
func (*script) Close() error                     { return nil }
func (*script) SetReadDeadline(time.Time) error  { return nil }
func (*script) SetWriteDeadline(time.Time) error { return nil }

func scripted(frames ...[]byte) (*Conn, *script) {
	peer := &script{says: bytes.NewReader(slices.Concat(frames...))}
	return newConn(peer, nil, time.Second), peer
}

func reply(key uint16, code Code) frame { return newRequest(key | replyBit).u16(uint16(code)) }

func deliver(first int64, data, trailer string) []byte {
	f := newFrame(keyDeliver).u8(0).u8(chunkMagic).u8(0).u16(1).u32(2).i64(1234).i64(1).i64(first).
		u32(crc32.ChecksumIEEE([]byte(data))).u32(uint32(len(data))).u32(uint32(len(trailer))).u32(16 << 24)
	return append(f, data+trailer...).sealed()
}

func welcome() []byte {
	return slices.Concat(
		reply(keyPeerProperties, codeOK).pairs("version", "4.2.5").sealed(),
		reply(keySASLHandshake, codeOK).u32(2).str("AMQPLAIN").str("PLAIN").sealed(),
		reply(keySASLAuthenticate, codeOK).sealed(),
		newFrame(keyTune).u32(MaxFrame).u32(60).sealed(),
		newFrame(keyHeartbeat).sealed(),
		reply(keyOpen, codeOK).pairs("advertised_host", "::1", "advertised_port", "5552").sealed())
}

func membersReply(leader uint16) frame {
	return frame{}.u32(2).u16(0).str("a").u32(1).u16(1).str("b").u32(2).u32(1).str("s").u16(uint16(codeOK)).u16(leader).u32(1).u16(0)
}

func TestHandshake(t *testing.T) {
	c, peer := scripted(welcome())
	require.NoError(t, c.handshake(Options{Mechanism: "PLAIN", Username: "u", Password: "/?#%", Heartbeat: 7 * time.Second}))
	require.Equal(t, "[::1]:5552", c.Node.String())
	require.EqualValues(t, "4.2.5", c.Version)
	require.Contains(t, peer.heard.String(), "\x00\x00\x00\x07\x00u\x00/?#%")
	require.Contains(t, peer.heard.String(), "\x00\x00\x00\x0c\x80\x14\x00\x01\x00\x10\x00\x00\x00\x00\x00\x07")

	c, _ = scripted(welcome())
	require.ErrorIs(t, c.handshake(Options{Mechanism: "EXTERNAL"}), MechanismUnsupported)
	c, _ = scripted([]byte("AMQP\x00\x00\x09\x01"))
	require.ErrorIs(t, c.handshake(Options{}), ErrWrongProtocol)
}

func TestVersions(t *testing.T) {
	for version, want := range map[Version]bool{"3.9.29": false, "3.10.8": false, "3.11.0": true, "3.13.0+beta.1": true, "4.0.1": true, "tanzu": true} {
		require.Equal(t, want, version.AtLeast(3, 11), version)
	}
}

func TestMembers(t *testing.T) {
	members, err := parseMembers(&fields{rest: membersReply(1)})
	require.NoError(t, err)
	require.Equal(t, Members{Leader: &Node{"b", 2}, Replicas: []Node{{"a", 1}}}, members)

	members, err = parseMembers(&fields{rest: membersReply(0xffff)})
	require.NoError(t, err)
	require.Nil(t, members.Leader)

	for size := range len(membersReply(1)) {
		_, err = parseMembers(&fields{rest: membersReply(1)[:size]})
		require.ErrorIs(t, err, errShortFrame)
	}
}

func TestFeedSkipsTrailersAndUnreadData(t *testing.T) {
	c, _ := scripted(deliver(0, "skipped", "trailer"), deliver(2, "read", "trailer"), deliver(4, "", ""))
	feed := newFeed(c)
	for _, first := range []int64{0, 2, 4} {
		chunk, err := feed.Next()
		require.NoError(t, err)
		require.Equal(t, first, chunk.First)
		if first == 2 {
			require.Equal(t, Chunk{First: 2, Records: 2, Time: 1234, Size: 4, CRC: crc32.ChecksumIEEE([]byte("read")), Labelled: true}, *chunk)
			data := make([]byte, chunk.Size)
			require.NoError(t, feed.ReadData(data))
			require.Equal(t, "read", string(data))
		}
	}
	_, err := feed.Next()
	require.ErrorContains(t, err, "dropped the connection")
}

func TestDrainIsProofOnlyIfNoChunkCameBetween(t *testing.T) {
	answer, pulse := newFrame(keyMetadata|replyBit).u32(drainRequest).sealed(), newFrame(keyMetadata|replyBit).u32(pingRequest).sealed()
	c, _ := scripted(deliver(0, "", ""), answer, pulse, answer, pulse)
	feed := newFeed(c)
	var drained []bool
	for step := range 5 {
		if step == 0 || step == 2 {
			require.NoError(t, feed.Drain())
		}
		_, err := feed.Next()
		require.NoError(t, err)
		drained = append(drained, feed.Drained())
	}
	require.Equal(t, []bool{false, false, false, true, false}, drained)
}

// FuzzFrames gives the same bytes to each reader of a connection and to each parser of a reply.
func FuzzFrames(f *testing.F) {
	f.Add(welcome())
	f.Add([]byte(membersReply(1)))
	f.Add([]byte(frame{}.u32(1).str("first_chunk_id").i64(7)))
	f.Add(slices.Concat(deliver(0, "data", "trailer"),
		newFrame(keyConsumerUpdate).u32(1).u8(0).u8(1).sealed(), newFrame(keyConsumerUpdate).u32(2).u8(0).u8(0).sealed(),
		reply(keyStreamStats, codeOK).sealed(), newFrame(keyMetadataUpdate).u16(6).str("s").sealed(),
		newRequest(keyClose).u16(14).str("why").sealed()))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = parseMembers(&fields{rest: data})
		_, _ = parseStats(&fields{rest: data})
		require.LessOrEqual(t, len((&fields{rest: data}).strings()), len(data))

		c, _ := scripted(data)
		_ = c.handshake(Options{Mechanism: "PLAIN"})

		c, _ = scripted(data)
		candidate := &Candidate{life: t.Context(), elected: make(chan struct{})}
		session := &Session{
			Conn:          c,
			waiting:       map[uint32]chan *fields{0: make(chan *fields, 1)},
			subscriptions: map[uint8]*subscription{0: {stream: "s", onUpdate: candidate.update, onDrop: func() {}}},
		}
		for frames := 0; session.receive() == nil; frames++ {
			require.Less(t, frames, len(data)/frameHead)
		}

		c, _ = scripted(data)
		for feed := newFeed(c); ; {
			chunk, err := feed.Next()
			if err != nil {
				return
			}
			if chunk != nil && chunk.Size <= int64(len(data)) {
				require.GreaterOrEqual(t, chunk.End(), chunk.First)
				if feed.ReadData(make([]byte, chunk.Size)) != nil {
					return
				}
			}
		}
	})
}
