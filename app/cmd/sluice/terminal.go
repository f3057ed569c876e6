package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"sluice/app/internal/operate"
)

// shownBytes of a key or value are printed as text.
const shownBytes = 2 << 10

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// steersTerminal holds for what moves the cursor, begins an escape sequence or reorders a line.
func steersTerminal(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// inert keeps others' text on one line, and a terminal from acting on it.
func inert(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if steersTerminal(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.Quote(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// inertLines indents all lines but the first, so that none can pass for sluice's own.
func inertLines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = inert(lines[i])
	}
	return strings.Join(lines, "\n    ")
}

// printJSON also escapes what JSON allows in a string and a terminal would act on.
func printJSON(w io.Writer, value any, indent string) error {
	var plain, safe bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r > '~' && steersTerminal(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}

// printTable shows an empty cell as a dash.
func printTable(w io.Writer, indent string, rows [][]string) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = inert(cell); cell == "" {
				row[i] = "-"
			}
		}
		fmt.Fprintln(table, indent+strings.Join(row, "\t"))
	}
	_ = table.Flush() // w is a buffer.
}

func numberCell(n *int64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(*n, 10)
}

func dataText(d *operate.Data) string {
	if d == nil {
		return "(null)"
	}
	content := d.Bytes()
	if size := max(d.CutFrom, len(content)); size > min(len(content), shownBytes) {
		return fmt.Sprintf("%s… (%d bytes in all)", inert(string(content[:min(len(content), shownBytes)])), size)
	}
	return inert(string(content))
}

func printRecord(w io.Writer, r operate.Record) {
	fmt.Fprintf(w, "%s offset %d, %s\n", inert(r.Partition), r.Offset, r.Time.Format("2006-01-02T15:04:05.000Z07:00"))
	if r.Fault != "" {
		fmt.Fprintf(w, "  unreadable: %s\n", inert(r.Fault))
	}
	for _, a := range r.Attributes {
		fmt.Fprintf(w, "  attribute %s: %s\n", inert(a.Name), dataText(a.Value))
	}
	printMessage(w, "  ", r.Message)
}

func printMessage(w io.Writer, indent string, m operate.Message) {
	if m.Key != nil {
		fmt.Fprintf(w, "%skey: %s\n", indent, dataText(m.Key))
	}
	if m.ContentType != "" {
		fmt.Fprintf(w, "%scontent type: %s\n", indent, inert(m.ContentType))
	}
	for _, h := range m.Headers {
		fmt.Fprintf(w, "%sheader %s: %s\n", indent, inert(h.Name), dataText(h.Value))
	}
	fmt.Fprintf(w, "%svalue: %s\n", indent, dataText(m.Value))
}

// counted takes a noun whose plural adds an s.
func counted[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
