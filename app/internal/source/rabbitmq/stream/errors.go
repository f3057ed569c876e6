package stream

import (
	"errors"
	"fmt"
)

// Code is a broker's refusal.
type Code uint16

// The codes that callers act on.
const (
	codeOK               Code = 1
	NoSuchStream         Code = 2
	StreamUnavailable    Code = 6
	MechanismUnsupported Code = 7
	BadCredentials       Code = 8
	SASLFailure          Code = 9
	LoopbackOnly         Code = 11
	VHostDenied          Code = 12
	AccessRefused        Code = 16
	PreconditionFailed   Code = 17
)

var codeTexts = map[Code]string{
	NoSuchStream:         "no such stream",
	3:                    "subscription id taken",
	4:                    "subscription unknown",
	StreamUnavailable:    "stream not available on this node",
	MechanismUnsupported: "SASL mechanism not offered",
	BadCredentials:       "login refused",
	SASLFailure:          "SASL exchange failed",
	LoopbackOnly:         "this user may only connect from the broker's own host",
	VHostDenied:          "virtual host refused",
	13:                   "unknown frame",
	14:                   "frame too large",
	15:                   "internal error",
	AccessRefused:        "access refused",
	PreconditionFailed:   "precondition failed",
}

func (c Code) Error() string {
	if text, known := codeTexts[c]; known {
		return fmt.Sprintf("%s (code %d)", text, uint16(c))
	}
	return fmt.Sprintf("refused with code %d", uint16(c))
}

var (
	// ErrSilent means that nothing came from the broker in time.
	ErrSilent = errors.New("the broker has gone silent")
	// ErrWrongProtocol means that the port answers in something other than the stream protocol.
	ErrWrongProtocol = errors.New("the port does not speak the stream protocol")
	// ErrChunkTooLarge means that a chunk exceeds MaxChunk.
	ErrChunkTooLarge = fmt.Errorf("the limit for a chunk is %d MiB", MaxChunk>>20)
	// ErrDropped means that the broker ended a subscription. It does not say which reason applies.
	ErrDropped = errors.New("the stream was deleted, or its member on this node restarted")
	// ErrFull means that a Session has no subscription id left.
	ErrFull = errors.New("the connection has no room for another subscription")

	errClosed = errors.New("the connection is closed")
)
