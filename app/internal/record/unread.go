package record

// UnreadHeader marks the dead letter of a record whose Fault came from Unread.
const UnreadHeader = "sluice-unread"

type unreadError struct{ error }

func (e unreadError) Unwrap() error { return e.error }
func (unreadError) Headers() []Header {
	return []Header{{Key: []byte(UnreadHeader), Value: []byte("true")}}
}

// Unread marks a source's own Fault. The record's Value is then not a body, and must never be delivered as one.
func Unread(fault error) error { return unreadError{fault} }
