package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	bodyBytes = 200
	bodyStart = `{"n":`
	alphabet  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
)

func appendKey(to []byte, n int) []byte {
	return strconv.AppendInt(append(to, "order-"...), int64(n), 10)
}

// appendBody adds order n, which is always the same. Over half of it is random, so it compresses poorly.
func appendBody(to []byte, n int) []byte {
	var random rand.PCG
	random.Seed(uint64(n), bodyBytes)
	end := len(to) + bodyBytes - len(`"}`)
	to = strconv.AppendInt(append(to, bodyStart...), int64(n), 10)
	to = strconv.AppendUint(append(to, `,"customer":"c-`...), random.Uint64()%1e6, 10)
	to = strconv.AppendUint(append(to, `","quantity":`...), 1+random.Uint64()%20, 10)
	to = strconv.AppendUint(append(to, `,"cents":`...), random.Uint64()%1e5, 10)
	to = append(to, `,"paid":true,"token":"`...)
	for len(to) < end {
		to = append(to, alphabet[random.Uint64()%uint64(len(alphabet))])
	}
	return append(to, `"}`...)
}

// audit checks that a topic holds each order once, intact, and in order within its partition.
type audit struct {
	seen    []bool
	missing int
	next    [partitions]int
	scratch []byte
}

func newAudit(orders int) *audit { return &audit{seen: make([]bool, orders), missing: orders} }

// enter gives the number of the record's order.
func (a *audit) enter(r *kgo.Record) (int, error) {
	_, data, _ := bytes.Cut(r.Value, []byte(`"data":`))
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(data, []byte(bodyStart)), []byte(","))
	n, err := strconv.Atoi(string(digits))
	if err != nil || n < 0 || n >= len(a.seen) || !bytes.Contains(r.Value, []byte(`"specversion":"1.0"`)) {
		return 0, fmt.Errorf("not the event of an order that was sent: %s", r.Value)
	}
	a.scratch = appendKey(appendBody(a.scratch[:0], n), n)
	switch {
	case !bytes.HasPrefix(data, a.scratch[:bodyBytes]) || !bytes.Equal(r.Key, a.scratch[bodyBytes:]):
		return 0, fmt.Errorf("order %d was changed: key %s, value %s", n, r.Key, r.Value)
	case a.seen[n]:
		return 0, fmt.Errorf("order %d came twice", n)
	case n < a.next[r.Partition]:
		return 0, fmt.Errorf("order %d came after order %d", n, a.next[r.Partition]-1)
	}
	a.seen[n], a.next[r.Partition] = true, n+1
	a.missing--
	return n, nil
}

// checkTerms refuses a record that was written on other terms than its rivals'.
func checkTerms(r *kgo.Record) error {
	if !r.Attrs.IsTransactional() || r.Attrs.CompressionType() != 0 {
		return errors.New("every contender must write in transactions and without compression")
	}
	return nil
}
