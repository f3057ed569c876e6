package transform

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"sluice/app/internal/config"
	"sluice/app/internal/record"
	"sluice/app/internal/transform/expression"
	"sluice/app/internal/transform/syntax"
	"sluice/components/kafkaconf"
)

var errNoTime = errors.New("the record has no timestamp; have its producer set one")

func route(settings *config.Route) (step, error) {
	switch {
	case settings.Pattern != "":
		pattern, err := syntax.ParseRewrite(settings.Pattern, settings.Replacement)
		return func(s *subject) error {
			if name := s.rewrite(pattern); name != nil {
				s.routeTo(name)
			}
			return nil
		}, err
	case settings.Expression != "":
		program, err := expression.Compile[string](settings.Expression)
		return func(s *subject) error {
			name, err := program.Evaluate(s)
			if err != nil {
				return err
			}
			s.text = append(s.text[:0], name...)
			s.routeTo(s.text)
			return nil
		}, err
	}
	return routeByTemplate(settings)
}

func routeByTemplate(settings *config.Route) (step, error) {
	format, err := syntax.ParseTimeFormat(settings.TimeFormat)
	if err != nil {
		return nil, err
	}
	pieces, err := syntax.ParseTemplate(settings.To)
	return func(s *subject) error {
		s.text = s.text[:0]
		for _, piece := range pieces {
			switch piece {
			case "$source":
				s.text = append(s.text, s.record.Origin.Name...)
			case "$time":
				if s.record.Time < 0 {
					return errNoTime
				}
				s.text = format.Append(s.text, time.UnixMilli(s.record.Time))
			default:
				s.text = append(s.text, piece...)
			}
		}
		s.routeTo(s.text)
		return nil
	}, err
}

type matching struct {
	name    string
	pattern *syntax.Pattern
}

// rewrite gives what a pattern makes of the record's name, or nil if it does not match.
func (s *subject) rewrite(pattern *syntax.Pattern) []byte {
	key := matching{s.record.Origin.Name, pattern}
	if name, known := s.matches[key]; known {
		return name
	}
	return s.matches.put(key, pattern.Rewrite(key.name))
}

type renaming struct {
	origin *record.Origin
	name   string
}

// maxNameLength is kept out of the pattern, where a count takes megabytes.
const maxNameLength = 249

var otherName = regexp.MustCompile(`^[^\pC\x{FFFD}]+$`)

func (s *subject) routeTo(name []byte) {
	from := s.record.Origin
	to, known := s.origins[renaming{from, string(name)}]
	if !known {
		renamed := *from
		renamed.Name = string(name)
		to = s.origins.put(renaming{from, renamed.Name}, &renamed)
	}
	s.record.Origin = to
}

// topic gives where the record goes. A name that comes from data must fail here, as a bad record:
// the broker's refusal would look like an outage.
func (s *subject) topic() (string, error) {
	origin, name := s.record.Origin, s.record.Origin.Name
	if origin == s.lastOrigin {
		return s.lastTopic, nil
	}
	if topic, known := s.topics[origin]; known {
		s.lastOrigin, s.lastTopic = origin, topic
		return topic, nil
	}
	topic := strings.ReplaceAll(s.options.Topic, "$source", name)
	switch {
	case origin == s.record.Original.Origin:
	case s.options.ToKafka && !kafkaconf.ValidTopic(topic):
		return "", fmt.Errorf("routed to %.300q, which is no topic; Kafka takes up to 249 letters, digits, '.', '_' and '-'", topic)
	case utf8.RuneCountInString(name) > maxNameLength || !otherName.MatchString(name):
		return "", fmt.Errorf("routed to %.300q; a name has 1 to 249 printable characters", name)
	}
	return s.topics.put(origin, topic), nil
}
