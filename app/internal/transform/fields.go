package transform

import (
	"encoding/base64"
	"maps"
	"slices"
	"unicode/utf8"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

var optionalText = &record.Type{Kind: record.String, Optional: true}

func keyToField(settings *config.KeyToField) edit {
	name, delimiter := []byte(settings.Field), settings.Delimiter
	return func(s *subject, v *record.Value) error {
		if err := needObject(v); err != nil {
			return err
		}
		key, err := s.Key()
		if err != nil {
			return err
		}
		text := record.Value{Type: optionalText}
		if key.Kind != record.Null {
			joined := s.lend(appendKeyParts(s.text[:0], key, delimiter))
			text.Kind, text.Text = record.String, joined[min(len(delimiter), len(joined)):]
		}
		s.set(v, name, text)
		return nil
	}
}

// appendKeyParts goes depth first, and puts the delimiter before each part that is not null.
func appendKeyParts(to []byte, v *record.Value, delimiter string) []byte {
	switch v.Kind {
	case record.Null, record.Object, record.Array:
		for i := range v.Members {
			to = appendKeyParts(to, &v.Members[i].Value, delimiter)
		}
		return to
	case record.Bytes:
		if to = append(to, delimiter...); utf8.Valid(v.Text) {
			return append(to, v.Text...)
		}
		return base64.StdEncoding.AppendEncode(to, v.Text)
	default:
		return appendText(append(to, delimiter...), v)
	}
}

// rename lets a renamed field replace one that has its new name.
func rename(names map[string]string) edit {
	olds := slices.Sorted(maps.Keys(names))
	news, movesAway := make([]string, len(olds)), make([]bool, len(olds))
	for i, old := range olds {
		news[i] = names[old]
		_, movesAway[i] = names[news[i]]
	}
	spelled := toBytes(news)
	return func(_ *subject, v *record.Value) error {
		if err := needObject(v); err != nil {
			return err
		}
		for i, old := range olds {
			if !movesAway[i] && v.Field(news[i]) != nil && v.Field(old) != nil {
				retain(v, news[i:i+1], false)
			}
		}
		for i := range v.Members {
			if which := indexOf(olds, v.Members[i].Name); which >= 0 {
				v.Members[i].Name = spelled[which]
			}
		}
		return nil
	}
}

func keepFields(names []string, named bool) edit {
	return func(_ *subject, v *record.Value) error {
		if err := needObject(v); err != nil {
			return err
		}
		retain(v, names, named)
		return nil
	}
}

// retain keeps the fields that are named, or those that are not.
func retain(v *record.Value, names []string, named bool) {
	kept := 0
	for i := range v.Members {
		if indexOf(names, v.Members[i].Name) >= 0 == named {
			if kept != i {
				v.Members[kept] = v.Members[i]
			}
			kept++
		}
	}
	v.Members = v.Members[:kept]
}

func insert(settings *config.Insert) edit {
	name, fixed := []byte(settings.Field), []byte(settings.Value)
	t := &record.Type{Kind: record.String, Optional: !settings.Required}
	switch settings.From {
	case "partition":
		t.Kind, t.Bits = record.Int, 32
	case "offset", "now":
		t.Kind, t.Bits = record.Int, 64
	case "timestamp":
		t.Kind = record.Timestamp
	}
	return func(s *subject, v *record.Value) error {
		if err := needObject(v); err != nil {
			return err
		}
		r, fact := s.record, record.Value{Kind: t.Kind, Type: t}
		switch settings.From {
		case "source":
			fact.Text = s.lend(append(s.text[:0], r.Origin.Name...))
		case "partition":
			fact.Int = int64(r.Origin.Index)
		case "offset":
			fact.Int = r.Offset
		case "now":
			fact.Int = s.now
		case "timestamp":
			switch {
			case r.Time < 0 && v.Type == nil:
				return nil
			case r.Time < 0 && settings.Required:
				return errNoTime
			case r.Time < 0:
				fact.Kind = record.Null
			case v.Type == nil:
				fact.Kind, fact.Int = record.Int, r.Time
			default:
				fact.Int = r.Time * 1000
			}
		default:
			fact.Text = fixed
		}
		s.set(v, name, fact)
		return nil
	}
}
