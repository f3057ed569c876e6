package syntax

import (
	"bytes"
	"errors"
	"time"
)

var (
	errMismatch = errors.New("the text does not match the format, or names no real time")
	errWeeks    = errors.New("a format with Y, w, W or F cannot be read; write y for the year and d for the day")

	months   = []string{"January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December"}
	weekdays = []string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}

	// zones are the names that can be read, beside GMT.
	zones = []struct {
		name  string
		hours int
	}{
		{"Coordinated Universal Time", 0}, {"UTC", 0}, {"CEST", 2}, {"CET", 1}, {"EEST", 3}, {"EET", 2}, {"JST", 9},
		{"EST", -5}, {"EDT", -4}, {"CST", -6}, {"CDT", -5}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7},
	}
)

// reading is a text that is being read as a time. A mismatch sets failed.
type reading struct {
	rest   []byte
	failed bool

	year, month, day, yearDay   int
	hour, minute, second, nanos int
	offset                      int // in minutes
	halfDay, afternoon, bc      bool
}

// Parse reads a time. As in Java, text after the end of the format is ignored.
func (f *TimeFormat) Parse(text []byte) (time.Time, error) {
	r := reading{rest: text, year: 1970, month: 1, day: 1}
	for i, item := range f.items {
		if item.letter == 0 {
			r.failed = r.failed || len(r.rest) == 0 || r.rest[0] != item.text[0]
			r.rest = r.rest[min(1, len(r.rest)):]
			continue
		}
		r.rest = bytes.TrimLeft(r.rest, " \t")
		if !item.isNumber() {
			r.readWord(item)
			continue
		}
		// Only a number that another one touches is held to its width.
		width := 9
		if i+1 < len(f.items) && f.items[i+1].isNumber() {
			width = min(width, item.count)
		}
		if err := r.readNumber(item, width, f.firstYear); err != nil {
			return time.Time{}, err
		}
	}
	return r.time()
}

func (r *reading) time() (time.Time, error) {
	if r.bc {
		r.year = 1 - r.year
	}
	if r.halfDay && r.afternoon {
		r.hour += 12
	}
	day := time.Date(r.year, time.Month(r.month), r.day, 0, 0, 0, 0, time.UTC)
	if r.yearDay > 0 {
		day = time.Date(r.year, time.January, r.yearDay, 0, 0, 0, 0, time.UTC)
	}
	if r.failed || day.Year() != r.year || r.yearDay == 0 && day.Day() != r.day {
		return time.Time{}, errMismatch
	}
	return day.Add(time.Duration((r.hour*60+r.minute-r.offset)*60+r.second)*time.Second + time.Duration(r.nanos)), nil
}

func (r *reading) digits(width int) (n, count int) {
	for ; count < width && len(r.rest) > 0 && r.rest[0]-'0' <= 9; count++ {
		n, r.rest = n*10+int(r.rest[0]-'0'), r.rest[1:]
	}
	r.failed = r.failed || count == 0
	return n, count
}

func (r *reading) within(n, low, high int) int {
	r.failed = r.failed || n < low || n > high
	return n
}

func (r *reading) readNumber(item timeItem, width, firstYear int) error {
	n, count := r.digits(width)
	switch item.letter {
	case 'y':
		if r.year = r.within(n, 0, 99999); item.count <= 2 && count == 2 {
			r.year = firstYear + (n-firstYear%100+100)%100
		}
	case 'M', 'L':
		r.month = r.within(n, 1, 12)
	case 'D':
		r.yearDay = r.within(n, 1, 366)
	case 'd':
		r.day = r.within(n, 1, 31)
	case 'u':
	case 'H':
		r.hour, r.halfDay = r.within(n, 0, 24), false
	case 'k':
		r.hour, r.halfDay = r.within(n, 1, 24)%24, false
	case 'K':
		r.hour, r.halfDay = r.within(n, 0, 11), true
	case 'h':
		r.hour, r.halfDay = r.within(n, 1, 12)%12, true
	case 'm':
		r.minute = r.within(n, 0, 59)
	case 's':
		r.second = r.within(n, 0, 60)
	case 'S':
		// Up to three digits count milliseconds. More can only be meant as a fraction.
		r.nanos = n
		for range 9 - max(count, 3) {
			r.nanos *= 10
		}
	default:
		return errWeeks
	}
	return nil
}

func (r *reading) take(word string) bool {
	found := len(r.rest) >= len(word) && bytes.EqualFold(r.rest[:len(word)], []byte(word))
	if found {
		r.rest = r.rest[len(word):]
	}
	return found
}

// oneOf reads a name or its first three letters.
func (r *reading) oneOf(names ...string) int {
	for i, name := range names {
		if r.take(name) || r.take(name[:min(3, len(name))]) {
			return i
		}
	}
	r.failed = true
	return 0
}

func (r *reading) readWord(item timeItem) {
	switch item.letter {
	case 'G':
		r.bc = r.oneOf("AD", "BC") == 1
	case 'M', 'L':
		r.month = r.oneOf(months...) + 1
	case 'E':
		r.oneOf(weekdays...)
	case 'a':
		r.afternoon = r.oneOf("AM", "PM") == 1
	default:
		r.readZone()
	}
}

// readZone takes every form of a zone, whichever letter asks for it.
func (r *reading) readZone() {
	for _, zone := range zones {
		if r.take(zone.name) {
			r.offset = zone.hours * 60
			return
		}
	}
	sign, named := 1, r.take("GMT") || r.take("Z")
	if r.take("-") {
		sign = -1
	} else if !r.take("+") {
		r.failed = r.failed || !named
		return
	}
	hours, _ := r.digits(2)
	minutes := 0
	if r.take(":") || len(r.rest) > 0 && r.rest[0]-'0' <= 9 {
		minutes, _ = r.digits(2)
	}
	r.offset = sign * (r.within(hours, 0, 23)*60 + r.within(minutes, 0, 59))
}
