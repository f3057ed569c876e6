package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
)

const (
	bodyBytes = 200
	bodyStart = `{"n":`
	alphabet  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

	jsonType, textType, binaryType = "application/json", "text/plain", "application/octet-stream"

	// poolBytes of distinct bodies are more than any compressor or batch sees at once.
	poolBytes = 16 << 20
)

// content gives each record a body that is always the same.
type content struct {
	mediaType string
	size      int // about
	append    func(to []byte, n int) []byte
}

var orders = content{jsonType, bodyBytes, appendBody}

func appendKey(to []byte, n int) []byte {
	return strconv.AppendInt(append(to, keyPrefix...), int64(n), 10)
}

// appendBody adds order n. Over half of it is random, so it compresses poorly.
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

// pooled takes bodies in turn from a set that is made on first use.
func pooled(mediaType string, size int, generate func(random *rand.Rand, size int) []byte) content {
	pool := sync.OnceValue(func() (bodies [][]byte) {
		random := rand.New(rand.NewPCG(uint64(size), poolBytes))
		for range poolBytes / size {
			bodies = append(bodies, generate(random, size))
		}
		return bodies
	})
	return content{mediaType, size, func(to []byte, n int) []byte { return append(to, pool()[n%len(pool())]...) }}
}

// readings is a JSON array of sensor readings or, if only one fits, a single one.
func readings(random *rand.Rand, size int) []byte {
	if size < 100 {
		return fmt.Appendf(nil, `{"t":%0*d}`, size-len(`{"t":}`), 1e13+random.Int64N(9e13))
	}
	body := []byte{'['}
	for len(body) < size-50 {
		body = fmt.Appendf(body, `{"sensor":"%08x","at":%d,"celsius":%.2f,"ok":%t,"site":"%s"},`,
			random.Uint32(), 1_790_000_000_000+random.Int64N(1e9), 60*random.Float64()-20, random.IntN(9) > 0, pick(random, latinWords))
	}
	return append(body[:len(body)-1], ']')
}

var (
	latinWords = strings.Fields("harbour lantern meadow quarry orchard signal copper window timber valley the of and to in is was for on with " +
		"delivery customer invoice delayed shipped warehouse returned payment address weekend morning parcel courier damaged")
	otherWords = []string{"Größe", "доставка", "注文番号", "배송", "παραγγελία", "طلب", "שלום", "🚚", `"quoted"`, `C:\orders\new`, "two\nlines", "tab\tbed", "<b>&</b>"}
)

func pick(random *rand.Rand, words []string) string { return words[random.IntN(len(words))] }

// nested is JSON five levels deep, with escapes and several scripts.
func nested(random *rand.Rand, size int) []byte {
	phrase := func() string {
		return pick(random, otherWords) + " " + pick(random, latinWords) + " " + pick(random, otherWords)
	}
	for lines := []any{}; ; {
		lines = append(lines, map[string]any{
			"sku": random.Uint32(), "notes": []any{phrase(), map[string]any{"by": phrase(), "score": random.Float32(), "seen": nil}},
		})
		if body, _ := json.Marshal(map[string]any{"title": phrase(), "lines": lines}); len(body) > size-50 {
			return body
		}
	}
}

// prose is lines of text, with some quotes and other scripts.
func prose(random *rand.Rand, size int) (body []byte) {
	for n := 1; len(body) < size; n++ {
		if body = append(body, pick(random, latinWords)...); n%12 == 0 {
			body = fmt.Appendf(body, " %s %d.\n", pick(random, otherWords), random.Uint32())
		}
		body = append(body, ' ')
	}
	return body
}

func noise(random *rand.Rand, size int) []byte {
	body := make([]byte, size)
	for i := range body {
		body[i] = byte(random.Uint32())
	}
	return body
}
