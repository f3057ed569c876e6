package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// drain speaks the least of the stream protocol that gets a stream's chunks.
func drain(conn io.ReadWriter, stream string, records int) error {
	const (
		subscribe, deliver, credit, peerProperties, handshake, authenticate, tune, open, reply = 7, 8, 9, 17, 18, 19, 20, 21, 0x8000
		window, fromFirst, recordsAt                                                           = 8192, 1, 13
	)
	in := bufio.NewReaderSize(conn, 256<<10)
	send := func(key uint16, fields ...any) error {
		frame := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(make([]byte, 4), key), 1)
		for _, field := range fields {
			if text, is := field.(string); is {
				frame = append(binary.BigEndian.AppendUint16(frame, uint16(len(text))), text...)
			} else {
				frame, _ = binary.Append(frame, binary.BigEndian, field)
			}
		}
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
		_, err := conn.Write(frame)
		return err
	}
	login := []byte("\x00guest\x00guest")
	err := send(peerProperties, uint32(1), uint32(0))
	for chunks := 0; err == nil && records > 0; {
		var size uint32
		var head []byte
		if err = binary.Read(in, binary.BigEndian, &size); err == nil {
			head, err = in.Peek(min(int(size), recordsAt))
		}
		if err != nil {
			break
		}
		switch binary.BigEndian.Uint16(head) {
		case peerProperties | reply:
			err = send(handshake, uint32(2))
		case handshake | reply:
			err = send(authenticate, uint32(2), "PLAIN", uint32(len(login)), login)
		case tune:
			err = errors.Join(send(tune|reply, uint32(0), uint32(0)), send(open, uint32(3), "/"))
		case open | reply:
			err = send(subscribe, uint32(4), uint8(0), stream, uint16(fromFirst), uint16(window), uint32(0))
		case deliver:
			records -= int(binary.BigEndian.Uint32(head[recordsAt-4:]))
			if chunks++; chunks%(window/4) == 0 {
				err = send(credit, uint8(0), uint16(window/4))
			}
		}
		if err == nil {
			_, err = in.Discard(int(size))
		}
	}
	return err
}
