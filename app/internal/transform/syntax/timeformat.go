package syntax

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// TimeFormat is a pattern of Java's SimpleDateFormat, in UTC and US English.
type TimeFormat struct {
	items []timeItem
	// firstYear is the earliest that two digits can stand for.
	firstYear int
}

// timeItem is a letter that is repeated count times or, if letter is 0, text.
type timeItem struct {
	letter byte
	count  int
	text   string
}

const timeLetters = "GyYMLwWDdFEuaHkKhmsSzZX"

// ParseTimeFormat reads a pattern like yyyy-MM-dd'T'HH:mm:ss.
func ParseTimeFormat(pattern string) (*TimeFormat, error) {
	f, quoted := &TimeFormat{firstYear: time.Now().Year() - 80}, false
	for pattern != "" {
		c, size := pattern[0], 1
		switch {
		case strings.HasPrefix(pattern, "''"):
			f.items, size = append(f.items, timeItem{text: "'"}), 2
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
			f.items = append(f.items, timeItem{text: pattern[:1]})
		default:
			size = len(pattern) - len(strings.TrimLeft(pattern, pattern[:1]))
			if strings.IndexByte(timeLetters, c) < 0 || c == 'X' && size > 3 {
				return nil, fmt.Errorf("%s means nothing in a time format; put plain text in single quotes, as in yyyy-MM-dd'T'HH:mm", pattern[:min(size, 4)])
			}
			f.items = append(f.items, timeItem{letter: c, count: size})
		}
		pattern = pattern[size:]
	}
	if quoted {
		return nil, errors.New("a single quote is not closed; close it, or write two for the character itself")
	}
	return f, nil
}

// Unit is the millisecond, microsecond or nanosecond that holds the format's fraction of a second.
func (f *TimeFormat) Unit() time.Duration {
	unit := time.Millisecond
	for _, item := range f.items {
		if item.letter == 'S' && item.count > 6 {
			return time.Nanosecond
		} else if item.letter == 'S' && item.count > 3 {
			unit = time.Microsecond
		}
	}
	return unit
}

func (i timeItem) isNumber() bool {
	return i.letter != 0 && strings.IndexByte("GEazZX", i.letter) < 0 && (i.letter != 'M' && i.letter != 'L' || i.count < 3)
}

// Append writes a time.
func (f *TimeFormat) Append(to []byte, t time.Time) []byte {
	t = t.UTC()
	for _, item := range f.items {
		switch {
		case item.letter == 'S' && item.count > 3:
			to = appendPadded(to, t.Nanosecond(), 9)
			to = to[:len(to)-max(0, 9-item.count)]
		case item.isNumber():
			to = appendPadded(to, item.number(t), item.count)
		default:
			to = append(to, item.word(t)...)
		}
	}
	return to
}

func appendPadded(to []byte, n, width int) []byte {
	var room [20]byte
	digits := strconv.AppendInt(room[:0], int64(n), 10)
	for range width - len(digits) {
		to = append(to, '0')
	}
	return append(to, digits...)
}

func (i timeItem) number(t time.Time) int {
	// An American week belongs to the year of its Saturday.
	saturday := func() time.Time { return t.AddDate(0, 0, int(time.Saturday-t.Weekday())) }
	switch i.letter {
	case 'y', 'Y':
		year := t.Year()
		if i.letter == 'Y' {
			year = saturday().Year()
		}
		if year = max(year, 1-year); i.count == 2 {
			return year % 100
		}
		return year
	case 'M', 'L':
		return int(t.Month())
	case 'w':
		return (saturday().YearDay() + 6) / 7
	case 'W':
		return (t.Day() + int(time.Saturday-t.Weekday()) + 6) / 7
	case 'D':
		return t.YearDay()
	case 'd':
		return t.Day()
	case 'F':
		return (t.Day() + 6) / 7
	case 'u':
		return (int(t.Weekday())+6)%7 + 1
	case 'H':
		return t.Hour()
	case 'k':
		return (t.Hour()+23)%24 + 1
	case 'K':
		return t.Hour() % 12
	case 'h':
		return (t.Hour()+11)%12 + 1
	case 'm':
		return t.Minute()
	case 's':
		return t.Second()
	default:
		return t.Nanosecond() / 1e6
	}
}

func (i timeItem) word(t time.Time) string {
	either := func(first bool, a, b string) string {
		if first {
			return a
		}
		return b
	}
	switch i.letter {
	case 'G':
		return either(t.Year() > 0, "AD", "BC")
	case 'M', 'L':
		return either(i.count > 3, t.Month().String(), t.Month().String()[:3])
	case 'E':
		return either(i.count > 3, t.Weekday().String(), t.Weekday().String()[:3])
	case 'a':
		return either(t.Hour() < 12, "AM", "PM")
	case 'z':
		return either(i.count > 3, "Coordinated Universal Time", "UTC")
	case 'Z':
		return "+0000"
	case 'X':
		return "Z"
	default:
		return i.text
	}
}
