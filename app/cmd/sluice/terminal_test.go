package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/operate"
)

func FuzzRecordsStayText(f *testing.F) {
	f.Add("\x1b]0;title\a\x1b[2J\r\n\u009b31m\x9b\u202e\x7f é")
	f.Fuzz(func(t *testing.T, text string) {
		data := operate.NewData([]byte(text))
		r := operate.Record{Partition: text, Fault: text, Message: operate.Message{Key: data, Value: data, ContentType: text, Headers: []operate.Header{{Name: text, Value: data}}}}
		var out bytes.Buffer
		require.NoError(t, printJSON(&out, r, ""))
		var back operate.Record
		require.NoError(t, json.Unmarshal(out.Bytes(), &back))
		require.Equal(t, text, string(back.Value.Bytes()))

		printLetters(&out, operate.Letters{Letters: []operate.Letter{{Topic: text, Error: text, Record: r}}})
		printOutcomes(&out, operate.Outcomes{Results: []operate.Outcome{{Input: r, Error: text}, {Input: r, Output: &r.Message, Topic: text}}})
		printStatus(&out, operate.Status{Problems: []operate.Problem{{Origin: text, Error: text}}, Pipelines: []operate.Pipeline{
			{Name: text, Error: text, Unknown: []string{text}, Partitions: []operate.Partition{{Name: text, Owner: text, LastError: text + "."}}},
		}})
		require.True(t, utf8.Valid(out.Bytes()))
		require.False(t, strings.ContainsFunc(out.String(), func(r rune) bool {
			return r < ' ' && r != '\n' || r >= 0x7f && r <= 0x9f || r == '\u202e'
		}), "%q", out.String())
	})
}

func TestSamplesAsPeopleSaveThem(t *testing.T) {
	for text, want := range map[string][]string{
		"\ufeff{\"a\":1}\r\n\r\nplain\r\n": {`{"a":1}`, "plain"},
		"{\n \"a\": 1\n}\n":                {"{\n \"a\": 1\n}"},
		"\xff\xfe{\x00}\x00":               nil,
		" \n":                              nil,
	} {
		got, err := splitSamples(strings.NewReader(text))
		require.Equal(t, want, got)
		require.Equal(t, want == nil, err != nil)
	}
}

func TestATokenFileAsPeopleSaveIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	for content, want := range map[string]string{"\ufeffs3cret\r\n": "s3cret", "": "", "\n": "", "s3cret\nmore": "", "\xff\xfes\x00": ""} {
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		token, err := (&tokenFlags{tokenFile: file}).read()
		require.Equal(t, want, token)
		require.Equal(t, want == "", err != nil)
	}
}

func TestTheBarCountsTheBacklogAsFirstSeen(t *testing.T) {
	at := func(position, lag int64) operate.Status {
		return operate.Status{Pipelines: []operate.Pipeline{{Partitions: []operate.Partition{{Name: "a", Position: &position, Lag: &lag}, {Name: "unknown"}}}}}
	}
	var out bytes.Buffer
	seen, progress := backlog{}, bar{out: &out}
	for _, status := range []operate.Status{at(10, 40), at(30, 500), at(70, 0)} {
		progress.set(seen.measure(status))
	}
	require.Regexp(t, `(?s)\( ?0/40\).*\(20/40\).*\(40/40\)`, out.String())
}

func TestAReplaySaysWhyItSentNothing(t *testing.T) {
	require.Contains(t, replaySummary(operate.Progress{}, "t"), "holds no record from --from until --to")
	require.Contains(t, replaySummary(operate.Progress{Total: 3}, "t"), "has run before")
	require.Contains(t, replaySummary(operate.Progress{Total: 3, Records: 2, BadRecords: 1}, "t"), "2 records into t, and skipped 1")
}
