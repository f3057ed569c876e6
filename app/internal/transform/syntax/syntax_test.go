package syntax

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzPath(f *testing.F) {
	f.Add("a.b", "c`d")
	f.Add("a`.b", "")
	f.Fuzz(func(t *testing.T, first, second string) {
		if names, err := ParsePath(first); err == nil && !strings.Contains(first, "`") {
			require.Equal(t, first, strings.Join(names, "."))
		}
		if strings.Contains(first+second, `\`) {
			return
		}
		quote := func(name string) string { return "`" + strings.ReplaceAll(name, "`.", "\\`.") + "`" }
		names, err := ParsePath(quote(first) + "." + quote(second))
		require.NoError(t, err)
		require.Equal(t, []string{first, second}, names)
	})
}

func FuzzRewrite(f *testing.F) {
	f.Add(`(?<a>.*)-(\d+)`, `${a}\$$21`, "x-1")
	f.Add(`\Qa.b`, `$0`, "a.b")
	f.Fuzz(func(t *testing.T, pattern, replacement, name string) {
		if p, err := ParseRewrite(pattern, replacement); err == nil {
			require.Equal(t, p.whole.MatchString(name), p.Rewrite(name) != nil)
		}
		if p, err := ParseRewrite(pattern, "$0"); err == nil && p.Rewrite(name) != nil {
			require.Equal(t, name, string(p.Rewrite(name)))
		}
	})
}

func FuzzTemplate(f *testing.F) {
	f.Add("a-$source$time.b")
	f.Fuzz(func(t *testing.T, text string) {
		if pieces, err := ParseTemplate(text); err == nil {
			require.Equal(t, text, strings.Join(pieces, ""))
		}
	})
}

func FuzzTimeFormat(f *testing.F) {
	f.Add("EEE, d MMM yy h:mm a z 'o''clock'", "Wed, 9 Feb 22 8:40 PM GMT+01:00 o'clock", uint32(1644439200), uint32(123456789))
	exact, err := ParseTimeFormat("yyyyMMdd'T'hhmmssSSSSSSSSSaXXX")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, pattern, text string, seconds, nanos uint32) {
		when := time.Unix(int64(seconds), int64(nanos)).UTC()
		if format, err := ParseTimeFormat(pattern); err == nil {
			format.Append(nil, when)
			if got, err := format.Parse([]byte(text)); err == nil {
				require.Equal(t, time.UTC, got.Location())
			}
		}
		got, err := exact.Parse(exact.Append(nil, when))
		require.NoError(t, err)
		require.Equal(t, when, got)
	})
}
