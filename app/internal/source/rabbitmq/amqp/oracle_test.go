package amqp

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"sluice/app/internal/config"
)

func anyValue(depth int) *rapid.Generator[any] {
	moment := rapid.Map(rapid.Int64Range(-1e12, 4e12), time.UnixMilli)
	choices := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.String().AsAny(), rapid.StringN(300, 300, -1).AsAny(),
		rapid.Int8().AsAny(), rapid.Int16().AsAny(), rapid.Int32().AsAny(), rapid.Int64().AsAny(),
		rapid.Uint8().AsAny(), rapid.Uint16().AsAny(), rapid.Uint32().AsAny(), rapid.Uint64().AsAny(),
		rapid.Float32().AsAny(), rapid.Float64().AsAny(), moment.AsAny(),
		rapid.SliceOf(rapid.Byte()).AsAny(), rapid.Make[azure.UUID]().AsAny(),
		// go-amqp writes only the low byte of array items below -128.
		rapid.SliceOf(rapid.Int64Min(-128)).AsAny(), rapid.SliceOf(rapid.Int32Min(-128)).AsAny(), rapid.SliceOf(rapid.Bool()).AsAny(),
		rapid.SliceOf(rapid.String()).AsAny(), rapid.SliceOf(rapid.Float64()).AsAny(), rapid.SliceOf(moment).AsAny(),
	}
	if depth == 0 {
		return rapid.OneOf(choices...)
	}
	inner := anyValue(depth - 1)
	return rapid.OneOf(rapid.OneOf(choices...), rapid.SliceOfN(inner, 0, 4).AsAny(), rapid.MapOfN(rapid.String(), inner, 0, 4).AsAny())
}

// requireText checks that text, as a header or body, reads back as want.
func requireText(t *rapid.T, want any, text []byte) {
	switch want := want.(type) {
	case nil:
		require.Nil(t, text)
	case []byte:
		require.Equal(t, append([]byte{}, want...), text)
	case string:
		require.Equal(t, []byte(want), text)
	case time.Time, azure.UUID:
		requireJSON(t, want, string(text))
	default:
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		var got any
		require.NoError(t, decoder.Decode(&got))
		requireJSON(t, want, got)
	}
}

func requireJSON(t *rapid.T, want, got any) {
	switch want := want.(type) {
	case nil, bool, string:
		require.Equal(t, want, got)
	case []byte:
		require.Equal(t, map[string]any{"base64": base64.StdEncoding.EncodeToString(want)}, got)
	case azure.UUID:
		require.Equal(t, want.String(), got)
	case time.Time:
		parsed, err := time.Parse(time.RFC3339, got.(string))
		require.NoError(t, err)
		require.Equal(t, want.UnixMilli(), parsed.UnixMilli())
	case float32, float64:
		parsed, err := strconv.ParseFloat(got.(json.Number).String(), reflect.TypeOf(want).Bits())
		require.NoError(t, err)
		require.Equal(t, reflect.ValueOf(want).Float(), parsed)
	case map[string]any:
		require.Len(t, got, len(want))
		for key, item := range want {
			requireJSON(t, item, got.(map[string]any)[key])
		}
	default:
		list := reflect.ValueOf(want)
		if list.Kind() != reflect.Slice {
			require.Equal(t, json.Number(fmt.Sprint(want)), got)
			return
		}
		require.Len(t, got, list.Len())
		for i, item := range got.([]any) {
			requireJSON(t, list.Index(i).Interface(), item)
		}
	}
}

func TestValuesWrittenByGoAMQP(t *testing.T) {
	values := anyValue(3)
	rapid.Check(t, func(t *rapid.T) {
		message := azure.Message{
			ApplicationProperties: rapid.MapOfN(rapid.String(), values, 0, 5).Draw(t, "properties"),
			Value:                 values.Draw(t, "body"),
		}
		r := decodeGood(t, config.RabbitMQ{Headers: "application"}, message)
		requireText(t, message.Value, r.Value)
		require.Len(t, r.Headers, len(message.ApplicationProperties))
		for _, header := range r.Headers {
			require.Contains(t, message.ApplicationProperties, string(header.Key))
			requireText(t, message.ApplicationProperties[string(header.Key)], header.Value)
		}
	})
}
