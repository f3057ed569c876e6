package protobuf

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"sluice/app/internal/format/coerce"
	"sluice/app/internal/format/json"
	"sluice/app/internal/record"
)

// everyLayout has each type in each kind of field, with numbers out of order.
func everyLayout(syntax string) string {
	plain, more := "", ""
	if syntax == "proto2" {
		plain, more = "optional", "optional group G = 900 { required int32 n = 1; } repeated group H = 901 { optional string s = 1; }"
	}
	var fields, choices strings.Builder
	for i, kind := range strings.Fields("int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string float double bytes E M") {
		fmt.Fprintf(&fields, "%[3]s %[1]s a%[2]d = 5%[2]d; optional %[1]s b%[2]d = 4%[2]d; repeated %[1]s c%[2]d = 3%[2]d; map<string, %[1]s> d%[2]d = 6%[2]d;\n", kind, i, plain)
		if i <= 10 {
			fmt.Fprintf(&fields, "map<%[1]s, bool> e%[2]d = 7%[2]d; repeated %[1]s f%[2]d = 8%[2]d [packed = %[3]t];\n", kind, i, syntax == "proto2")
		}
		fmt.Fprintf(&choices, "%[1]s g%[2]d = 2%[2]d; ", kind, i)
	}
	return fmt.Sprintf(`syntax = %q; message M { oneof choice { %s } %s %s } enum E { ZERO = 0; ONE = 1; LESS = -1; }`, syntax, &choices, &fields, more)
}

func randomValue(random *rand.Rand, d protoreflect.FieldDescriptor, depth int) protoreflect.Value {
	n := int64(random.Uint64()) >> random.IntN(64) * int64(random.IntN(4)%3)
	switch d.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return protoreflect.ValueOf(randomMessage(random, d.Message(), depth+1))
	case protoreflect.StringKind:
		return protoreflect.ValueOf(strings.Repeat("é", int(n&127)))
	case protoreflect.BytesKind:
		return protoreflect.ValueOf([]byte(strings.Repeat("\xff", int(n&3))))
	case protoreflect.EnumKind:
		return protoreflect.ValueOf(protoreflect.EnumNumber(n % 2))
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(n > 0)
	case protoreflect.FloatKind:
		return protoreflect.ValueOf(float32(n) / -3)
	case protoreflect.DoubleKind:
		return protoreflect.ValueOf(math.Cbrt(float64(n)))
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return protoreflect.ValueOf(int32(n))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return protoreflect.ValueOf(uint32(n))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return protoreflect.ValueOf(uint64(n))
	}
	return protoreflect.ValueOf(n)
}

func randomMessage(random *rand.Rand, d protoreflect.MessageDescriptor, depth int) *dynamicpb.Message {
	m := dynamicpb.NewMessage(d)
	for i := range d.Fields().Len() {
		f := d.Fields().Get(i)
		for count := random.IntN(4) * (1 >> random.IntN(2+8*depth)); count > 0 || f.Cardinality() == protoreflect.Required && !m.Has(f); count-- {
			switch {
			case f.IsMap():
				m.Mutable(f).Map().Set(randomValue(random, f.MapKey(), depth).MapKey(), randomValue(random, f.MapValue(), depth))
			case f.IsList():
				m.Mutable(f).List().Append(randomValue(random, f, depth))
			default:
				m.Set(f, randomValue(random, f, depth))
			}
		}
	}
	return m
}

// Two messages in a row are one, merged.
func TestRandomMessagesAreReadAndWrittenAsByTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, syntax := range []string{"proto2", "proto3"} {
		s := mustParse(t, everyLayout(syntax))
		for round := range 60 {
			var data []byte
			for range 1 + round%2 {
				var err error
				data, err = proto.MarshalOptions{}.MarshalAppend(data, randomMessage(random, s.descriptor, 0))
				require.NoError(t, err)
			}
			theirs := dynamicpb.NewMessage(s.descriptor)
			require.NoError(t, proto.Unmarshal(data, theirs))
			want, err := marshal.Marshal(theirs)
			require.NoError(t, err)
			v, err := s.Decode(data, new(record.Memory))
			require.NoError(t, err)
			got, err := s.Append(nil, &v)
			require.NoError(t, err)
			require.Equal(t, want, got)
			for i, m := range v.Members {
				if f := s.fields[i].descriptor; m.Kind == record.Int && f.Kind() != protoreflect.BoolKind {
					require.Equal(t, theirs.Get(f).String(), string(json.Append(nil, &m.Value)), f.Name())
				}
			}
		}
	}
}

func TestARequiredFieldIsRequiredBothWays(t *testing.T) {
	s := mustParse(t, `syntax = "proto2"; message M { required int32 a = 1; optional int32 b = 2; }`)
	_, err := s.Decode(nil, new(record.Memory))
	require.ErrorIs(t, err, errRequired)
	_, err = s.Append(nil, &record.Value{Kind: record.Object})
	require.ErrorIs(t, err, errRequired)
}

func TestNestingPastTheLimitIsRefused(t *testing.T) {
	s := mustParse(t, `syntax = "proto3"; message M { M inner = 1; }`)
	var data []byte
	for range record.MaxDepth {
		data = protowire.AppendBytes([]byte{1<<3 | 2}, data)
	}
	_, err := s.Decode(data, new(record.Memory))
	require.ErrorIs(t, err, coerce.ErrDepth)
}

func TestEachMentionOfAMessageMustBeWhole(t *testing.T) {
	s := mustParse(t, `syntax = "proto3"; message M { M inner = 1; int32 n = 2; }`)
	// The first mention has the tag of n, and the second its value.
	data := []byte{1<<3 | 2, 1, 2 << 3, 1<<3 | 2, 1, 7}
	require.Error(t, proto.Unmarshal(data, dynamicpb.NewMessage(s.descriptor)))
	_, err := s.Decode(data, new(record.Memory))
	require.ErrorContains(t, err, "is not a M")
}

func TestMergingTakesNoMemoryForEachLevel(t *testing.T) {
	s := mustParse(t, `syntax = "proto3"; message M { M inner = 1; bytes load = 2; }`)
	const inner, load = 1<<3 | 2, 2<<3 | 2
	data := protowire.AppendBytes([]byte{load}, make([]byte, 256<<10))
	for range 200 {
		data = protowire.AppendBytes([]byte{inner, 2, load, 0, inner}, data)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := s.Decode(data, new(record.Memory))
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8*len(data)))
}
