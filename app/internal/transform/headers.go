package transform

import (
	"slices"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
)

// editHeaders runs a change on a copy of the record's headers, which may append to it or shorten it.
func (s *subject) editHeaders(change func([]record.Header) []record.Header) {
	s.headers = change(append(s.headers[:0], s.record.Headers...))
	b := s.batch
	if s.ownHeaders < 0 {
		s.ownHeaders = len(b.headers)
	}
	b.headers = append(b.headers[:s.ownHeaders], s.headers...)
	s.record.Headers = slices.Clip(b.headers[s.ownHeaders:])
}

func (s *subject) addHeader(h record.Header) {
	s.editHeaders(func(all []record.Header) []record.Header { return append(all, h) })
}

func (s *subject) removeHeader(name string) {
	named := func(h record.Header) bool { return string(h.Key) == name }
	if slices.ContainsFunc(s.record.Headers, named) {
		s.editHeaders(func(all []record.Header) []record.Header { return slices.DeleteFunc(all, named) })
	}
}

func addHeader(settings *config.AddHeader) step {
	header := record.Header{Key: []byte(settings.Name), Value: []byte(settings.Value)}
	return func(s *subject) error {
		s.addHeader(header)
		return nil
	}
}

func removeHeaders(names []string) step {
	return func(s *subject) error {
		for _, name := range names {
			s.removeHeader(name)
		}
		return nil
	}
}

func fieldsToHeaders(settings *config.FieldsToHeaders, defaults bool) edit {
	names := toBytes(settings.Headers)
	if len(names) == 0 {
		names = toBytes(settings.Fields)
	}
	return func(s *subject, v *record.Value) error {
		if err := needObject(v); err != nil {
			return err
		}
		for i, name := range settings.Fields {
			header := record.Header{Key: names[i]}
			if found := v.Field(name); found != nil {
				header.Value = s.headerText(found, defaults)
			}
			s.addHeader(header)
		}
		if settings.Move {
			retain(v, settings.Fields, false)
		}
		return nil
	}
}

func (s *subject) headerText(v *record.Value, defaults bool) []byte {
	switch b := s.batch; v.Kind {
	case record.Null:
		if defaults && v.Type != nil && v.Type.Default != nil {
			return s.headerText(v.Type.Default, false)
		}
		return nil
	case record.Array, record.Object:
		return b.keep(s.options.AppendJSON(b.bytes, v))
	default:
		return b.keep(appendText(b.bytes, v))
	}
}
