package coerce

import (
	"encoding/hex"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/record"
)

func number(text string) *record.Value { return &record.Value{Kind: record.Number, Text: []byte(text)} }

func TestNumbersAreNeverChanged(t *testing.T) {
	for text, want := range map[string]int64{"127": 127, "-128": -128, "1.0": 1, "1.2E2": 120} {
		n, err := Int(number(text), 8)
		require.NoError(t, err)
		assert.Equal(t, want, n)
	}
	for _, text := range []string{"128", "-129", "1.5", "1e-1", "18446744073709551617", "1e999999999"} {
		_, err := Int(number(text), 8)
		assert.Error(t, err, text)
	}
	for text, fits := range map[string]bool{"9007199254740992": true, "9007199254740993": false, "100000000000000000000": true, "0.1": true, "1e999": false} {
		_, err := Float(number(text), 64)
		assert.Equal(t, fits, err == nil, text)
	}
}

// The bytes are those of Java's BigInteger.toByteArray.
func TestDecimals(t *testing.T) {
	for text, want := range map[string]string{"0.00": "00", "1.27": "7f", "1.28": "0080", "-1.28": "80", "-1.29": "ff7f", "-0.01": "ff", "655.36": "010000"} {
		unscaled, err := Unscaled(number(text), 2)
		require.NoError(t, err)
		data := TwosComplement(unscaled)
		assert.Equal(t, want, hex.EncodeToString(data))
		back, err := DecimalText(data, 2, new(record.Memory))
		require.NoError(t, err)
		assert.Equal(t, text, string(back))
	}
	_, err := DecimalText([]byte{1}, math.MinInt32, new(record.Memory))
	assert.ErrorIs(t, err, errDigits)
}

func TestTimesBefore1970RoundDown(t *testing.T) {
	text := &record.Value{Kind: record.String, Text: []byte("1970-01-01T00:59:59.999999999+01:00")}
	for _, unit := range []time.Duration{0, time.Microsecond, time.Nanosecond} {
		ticks, err := Ticks(text, &record.Type{Kind: record.Timestamp, Unit: unit})
		require.NoError(t, err)
		assert.EqualValues(t, -1, ticks)
	}
	_, err := Ticks(&record.Value{Kind: record.Timestamp, Int: math.MaxInt64 / 10}, &record.Type{Kind: record.Timestamp, Unit: time.Nanosecond})
	assert.ErrorIs(t, err, errRange)
}
