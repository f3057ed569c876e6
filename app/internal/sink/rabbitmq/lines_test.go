package rabbitmq

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func bodies(input io.Reader) (all []string, _ error) {
	for m, err := range (Lines{}).messages(input) {
		if err != nil {
			return all, err
		}
		all = append(all, string(m.GetData()[0]))
	}
	return all, nil
}

func TestLineEndings(t *testing.T) {
	for _, input := range []string{"a\n b\n", "a\n b", "\uFEFFa\r\n b\r\n", "\uFEFF\n\na\n \t\r\n b\n\n"} {
		got, err := bodies(strings.NewReader(input))
		require.NoError(t, err)
		require.Equal(t, []string{"a", " b"}, got, "%q", input)
	}
}

func TestLineLimit(t *testing.T) {
	longest := strings.Repeat("x", MaxLine)
	got, err := bodies(strings.NewReader("\uFEFF" + longest + "\r\n" + longest))
	require.NoError(t, err)
	require.Len(t, got, 2)

	for _, tooLong := range []string{longest + "x\n", longest + longest} {
		got, err = bodies(strings.NewReader("a\n" + tooLong))
		require.ErrorContains(t, err, "line 2: longer than 1047552 bytes")
		require.Equal(t, []string{"a"}, got)
	}
}

func TestFailedReadSendsNoPartOfALine(t *testing.T) {
	broken := errors.New("broken")
	got, err := bodies(io.MultiReader(strings.NewReader("a\npart"), iotest.ErrReader(broken)))
	require.ErrorIs(t, err, broken)
	require.Equal(t, []string{"a"}, got)
}

func TestIDField(t *testing.T) {
	for line, want := range map[string]string{
		`{"x":{"id":1},"id":"A\u00e9"}`: "Aé", `{ "\u0069d" : 9007199254740993 }`: "9007199254740993", `{"id":-1.50}`: "-1.50",
	} {
		got, err := field([]byte(line), "id")
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for line, want := range map[string]string{
		`{oops`: "not valid JSON", `["id"]`: "no top-level field", `{"x":{"id":1}}`: "no top-level field", `{"id":null}`: "not a string or a number",
	} {
		_, err := field([]byte(line), "id")
		require.ErrorContains(t, err, want)
	}
}
