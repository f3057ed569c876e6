package rabbitmq

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"

	"sluice/app/internal/format/jsontext"
)

// MaxLine is the longest line in bytes: the broker's default frame of 1 MiB, less room for the
// frame's header, the id and the content type.
const MaxLine = 1023 << 10

const byteOrderMark = "\uFEFF"

// Lines says how a line becomes a message.
type Lines struct {
	IDField     string // the top-level JSON field that holds the message id; empty: no id
	ContentType string
}

// message is a line on its way to the broker.
type message struct {
	*amqp.AMQP10
	line, size int
}

// messages yields one for each line that is not blank, and ends after the first error.
func (l Lines) messages(input io.Reader) iter.Seq2[*message, error] {
	return func(yield func(*message, error) bool) {
		scanner := bufio.NewScanner(input)
		scanner.Buffer(make([]byte, 64<<10), len(byteOrderMark)+MaxLine+len("\r\n"))
		number := 1
		var err error
		// After a failed read the scanner gives what it has, which is only part of a line.
		for ; scanner.Scan() && scanner.Err() == nil; number++ {
			line := scanner.Bytes()
			if number == 1 {
				line = bytes.TrimPrefix(line, []byte(byteOrderMark))
			}
			if len(bytes.Trim(line, " \t\r")) == 0 {
				continue
			}
			m := &message{line: number, size: len(line)}
			if m.AMQP10, err = l.encode(line); err != nil {
				break
			}
			if !yield(m, nil) {
				return
			}
		}
		if err == nil {
			err = scanner.Err()
		}
		if errors.Is(err, bufio.ErrTooLong) {
			err = fmt.Errorf("longer than %d bytes, the most that fits in a frame", MaxLine)
		}
		if err != nil {
			yield(nil, fmt.Errorf("line %d: %w", number, err))
		}
	}
}

func (l Lines) encode(line []byte) (*amqp.AMQP10, error) {
	if len(line) > MaxLine {
		return nil, bufio.ErrTooLong
	}
	m := amqp.NewMessage(bytes.Clone(line))
	if l != (Lines{}) {
		m.Properties = &amqp.MessageProperties{ContentType: l.ContentType}
	}
	if l.IDField != "" {
		id, err := field(line, l.IDField)
		if err != nil {
			return nil, err
		}
		m.Properties.MessageID = id
	}
	return m, nil
}

// field gives a top-level string, or a number with its digits as written.
func field(line []byte, name string) (string, error) {
	if !jsontext.Inspect(line, "").Valid {
		return "", fmt.Errorf("not valid JSON, so it has no field %q", name)
	}
	var buffer [64]byte
	for quoted, value := range jsontext.Members(line) {
		if key, _ := jsontext.AppendUnquoted(buffer[:0], quoted); string(key) != name {
			continue
		}
		if value[0] == '-' || value[0]-'0' <= 9 {
			return string(value), nil
		}
		if value[0] == '"' {
			if text, ok := jsontext.AppendUnquoted(buffer[:0], value); ok {
				return string(text), nil
			}
		}
		return "", fmt.Errorf("the field %q is not a string or a number", name)
	}
	return "", fmt.Errorf("no top-level field %q", name)
}
