package amqp

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

func unhex(text string) []byte {
	decoded, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return decoded
}

// valueForms holds, among others, what go-amqp cannot write or read.
var valueForms = map[string]string{
	"41": "true", "42": "false", "5601": "true", "5600": "false", "43": "0", "44": "0", "45": "[]",
	"54ff": "-1", "5580": "-128", "50ff": "255", "80ffffffffffffffff": "18446744073709551615",
	"72 3dcccccd": "0.1", "82 7ff8000000000000": "NaN", "72 ff800000": "-Infinity", "82 8000000000000000": "-0",
	"82 7fefffffffffffff": "1.7976931348623157e+308",
	"73 0001f600":         "😀",
	"83 ffffffffffffffff": "1969-12-31T23:59:59.999Z", "83 7fffffffffffffff": "9223372036854775807",
	"74 318004ce": "1230e-2", "74 b2800001": "-1", "74 77f8967f": "9999999e90", "74 6cbfffff": "0",
	"74 7c000000": "NaN", "74 f8000000": "-Infinity",
	"84 31c0000000000001": "1", "84 77fb86f26fc0ffff": "9999999999999999e369",
	"94 303c00000000000000000000000004ce": "1230e-2",
	"94 5fffed09bead87c0378d8e63ffffffff": "9999999999999999999999999999999999e6111",
	"94 30400000000000010000000000000000": "18446744073709551616",
	"94 6c107fffffffffffffffffffffffffff": "0",
	"a1 01 ff":                            "\xff",
	"b3 00000001 61":                      "a",

	"c0 14 05 40 7300000022 727fc00000 a101ff a003000102": `[null,"\"","NaN",{"base64":"/w=="},{"base64":"AAEC"}]`,

	"c1 08 04 5401 41 a10131 42":      `[[1,true],["1",false]]`,
	"c1 01 00":                        `{}`,
	"00 a30178 a10179":                `{"descriptor":"x","value":"y"}`,
	"e0 02 03 41":                     `[true,true,true]`,
	"e0 01 00":                        `[]`,
	"e0 08 02 c0 020141 020140":       `[[true],[null]]`,
	"e0 0a 02 e0 03015401 030154ff":   `[[1],[-1]]`,
	"e0 08 01 c1 05 02 a30161 41":     `[{"a":true}]`,
	"e0 07 02 005309 54 0102":         `{"descriptor":9,"value":[1,2]}`,
	"f0 00000007 00000002 51 ff7f":    `[-1,127]`,
	"d1 00000008 00000002 a10161 45 ": `{"a":[]}`,
}

func TestValueForms(t *testing.T) {
	for encoded, want := range valueForms {
		r, _ := decode(config.RabbitMQ{}, unhex("005377"+encoded))
		require.NoError(t, r.Fault, encoded)
		require.Equal(t, want, string(r.Value), encoded)
	}
}

func TestBodyKinds(t *testing.T) {
	for _, c := range []struct {
		message     string
		body        []byte
		contentType []byte
	}{
		{"", nil, nil},
		{"005373 45", nil, nil},
		{"005377 40", nil, nil},
		{"005375 a000", []byte{}, nil},
		{"005375 a000 005375 a000", []byte{}, nil},
		{"005375 a00161 005375 a00162 005378 c10100", []byte("ab"), nil},
		{"00 800000000000000075 a00161", []byte("a"), nil},
		{"00 a310" + hex.EncodeToString([]byte("amqp:data:binary")) + "a00161", []byte("a"), nil},
		{"005377 a001ff", []byte{0xff}, nil},
		{"005377 a100", []byte{}, typeText},
		{"005377 5407", []byte("7"), typeText},
		{"005377 45", []byte("[]"), typeJSON},
		{"005376 45", []byte("[]"), typeJSON},
		{"005376 c0020141 005376 45 005376 c0020142", []byte("[true,false]"), typeJSON},
		{"005373 c00c07 404040404040 a303612f62 005377 45", []byte("[]"), []byte("a/b")},
	} {
		r, _ := decode(config.RabbitMQ{}, unhex(c.message))
		require.Equal(t, record.Record{Time: stored, Value: c.body, ContentType: c.contentType}, r, c.message)
	}
}

func nestedLists(depth int) []byte {
	message := unhex("005377")
	for left := depth - 1; left > 0; left-- {
		message = binary.BigEndian.AppendUint32(append(message, codeList|wide), uint32(9*left-4))
		message = append(message, 0, 0, 0, 1)
	}
	return append(message, codeList0)
}

func TestUnreadableMessages(t *testing.T) {
	for cause, messages := range map[error][][]byte{
		errNoSection:   {[]byte("plain text"), unhex("005379 45"), unhex("005375 a000 ff")},
		errTruncated:   {unhex("005375 a00561"), unhex("005375 b0ffffffff"), unhex("005377 f000000005ffffffff54"), make([]byte, 1<<20)},
		errSectionType: {unhex("005375 a100"), unhex("005374 45")},
		errRepeated:    {unhex("005373 45 005373 45"), unhex("005377 41 005377 41"), unhex("005375 a000 005376 45")},
		errCount:       {unhex("005377 d000000004ffffffff"), unhex("005377 c1020141"), unhex("005377 c003014141"), unhex("005377 e00401540102")},
		errBoolean:     {unhex("005377 5602")},
		errChar:        {unhex("005377 730000d800")},
		errEmptyItems: {
			unhex("005377 f000000005ffffffff40"),
			unhex("005377 e0 11 05 e0" + strings.Repeat("02ff40", 5)),
		},
		errDepth: {
			nestedLists(MaxDepth + 1), nestedLists(100_000),
			unhex("005377" + strings.Repeat("0044", 100_000) + "40"),
			unhex("005377 f0 00030d45 00000000" + strings.Repeat("0044", 100_000) + "40"),
		},
	} {
		for _, message := range messages {
			var arena Arena
			r := record.Record{Offset: 7, Time: stored}
			require.True(t, NewDecoder(&config.RabbitMQ{}).Decode(message, &r, &arena))
			require.ErrorIs(t, r.Fault, cause, "%.20x", message)
			require.Equal(t, record.Record{Offset: 7, Time: stored, Value: message, Fault: r.Fault}, r)
			require.Zero(t, arena.Size())
		}
	}
	r, _ := decode(config.RabbitMQ{}, nestedLists(MaxDepth))
	require.NoError(t, r.Fault)
	r, _ = decode(config.RabbitMQ{}, unhex("005377 5701"))
	require.ErrorContains(t, r.Fault, "0x57 is not a type code")
}

func FuzzDecode(f *testing.F) {
	f.Add(marshal(f, fullMessage()))
	for encoded := range valueForms {
		f.Add(unhex("005377" + encoded))
	}
	decoder := NewDecoder(&config.RabbitMQ{Headers: "all", Key: config.Key{Kind: "property", Property: "n"}})
	f.Fuzz(func(t *testing.T, message []byte) {
		var arena Arena
		var r record.Record
		original := bytes.Clone(message)
		require.True(t, decoder.Decode(message, &r, &arena))
		require.Equal(t, original, message)
		require.LessOrEqual(t, arena.Size(), 100*len(message)+6*SpareEmptyItems)
		if r.Fault != nil {
			require.Equal(t, message, r.Value)
		} else if len(r.ContentType) > 0 && &r.ContentType[0] == &typeJSON[0] {
			require.True(t, json.Valid(r.Value) && utf8.Valid(r.Value), "%q", r.Value)
		}
	})
}
