package plain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/record"
)

func TestAKeyIsWrittenAsItWasRead(t *testing.T) {
	for text, kind := range map[string]record.Kind{
		`{"id":1}`: record.Object, `[1]`: record.Array, `"a\"b"`: record.String, `a"b`: record.String,
		`007`: record.String, `null`: record.String, `{oops`: record.String, ``: record.String, "\xff\x00": record.Bytes,
	} {
		var key Key
		v, err := key.Decode(t.Context(), nil, []byte(text), new(record.Memory))
		require.NoError(t, err)
		assert.Equal(t, kind, v.Kind, text)
		written, err := key.Append(t.Context(), nil, "", &v)
		require.NoError(t, err)
		assert.Equal(t, text, string(written))
	}
}

func TestNothingIsReplacedInSilence(t *testing.T) {
	_, err := String{}.Decode(t.Context(), nil, []byte("\xff"), nil)
	assert.ErrorAs(t, err, new(*record.MalformedError))
	_, err = String{}.Append(t.Context(), nil, "", &record.Value{Kind: record.Bytes, Text: []byte("\xff")})
	assert.ErrorAs(t, err, new(*record.MalformedError))
	_, err = Bytes{}.Append(t.Context(), nil, "", &record.Value{Kind: record.Object})
	assert.ErrorContains(t, err, "cannot write an object")
}
