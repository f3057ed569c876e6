package assemble

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
)

func TestEachSourceAndSinkIsWired(t *testing.T) {
	require.ElementsMatch(t, kindsOf((*config.Source).Kind), slices.Collect(maps.Keys(sources)))
	require.ElementsMatch(t, kindsOf((*config.Sink).Kind), slices.Collect(maps.Keys(sinks)))
}

// kindsOf sets each field in turn. kind panics if its settings lack a method that config needs.
func kindsOf[Holder any](kind func(*Holder) string) (kinds []string) {
	for field := range reflect.TypeFor[Holder]().Fields() {
		var holder Holder
		reflect.ValueOf(&holder).Elem().FieldByIndex(field.Index).Set(reflect.New(field.Type.Elem()))
		kinds = append(kinds, kind(&holder))
	}
	return kinds
}
