package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sluice/app/internal/api"
	"sluice/app/internal/sink/function/bus"
)

// maxBusInput is the API's limit on a body.
const maxBusInput = 4 << 20

// busFlags are those of send with --pipeline.
type busFlags struct {
	remoteFlags
	pipeline string
	publish  bool
	after    time.Duration
	// template has all but the data of each line's message.
	template busMessage
	// ofStream names the flags that go with a stream.
	ofStream map[string]bool
	own      map[string]bool
}

type busMessage struct {
	Type  string          `json:"type"`
	Data  json.RawMessage `json:"data"`
	Topic string          `json:"topic,omitempty"`
	Key   string          `json:"key,omitempty"`
	After string          `json:"after,omitempty"`
	At    string          `json:"at,omitempty"`
}

// register comes after that of the stream's flags.
func (f *busFlags) register(command *cobra.Command) {
	flags := command.Flags()
	f.ofStream, f.own = map[string]bool{}, map[string]bool{}
	flags.VisitAll(func(flag *pflag.Flag) { f.ofStream[flag.Name] = true })
	flags.StringVar(&f.pipeline, "pipeline", "", "send to Kafka, through the pipeline of this `NAME` that has a sink.bus")
	flags.StringVar(&f.template.Type, "type", "", "each line is the JSON data of a message of this `TYPE`")
	flags.BoolVar(&f.publish, "publish", false, "publish the lines to the type's topic, and not to its queue")
	flags.StringVar(&f.template.Topic, "topic", "", "send the lines to this `TOPIC`")
	flags.StringVar(&f.template.Key, "key", "", "give the lines this Kafka `KEY`")
	flags.DurationVar(&f.after, "after", 0, "defer the lines by this `DELAY`, such as 30m")
	flags.StringVar(&f.template.At, "at", "", "defer the lines until this RFC 3339 `TIME`")
	f.remoteFlags.register(command)
	flags.VisitAll(func(flag *pflag.Flag) { f.own[flag.Name] = !f.ofStream[flag.Name] })
	command.MarkFlagsMutuallyExclusive("after", "at")
}

// check refuses a flag that would have no effect.
func (f *busFlags) check(command *cobra.Command, args []string) (err error) {
	if f.pipeline != "" && len(args) > 0 {
		return errors.New("name a stream or --pipeline, not both; with --pipeline, --topic names a topic")
	}
	command.Flags().Visit(func(flag *pflag.Flag) {
		switch {
		case f.pipeline == "" && f.own[flag.Name]:
			err = fmt.Errorf("--%s needs --pipeline NAME", flag.Name)
		case f.pipeline != "" && f.ofStream[flag.Name]:
			err = fmt.Errorf("--%s is for a RabbitMQ stream, and does not go with --pipeline", flag.Name)
		}
	})
	if err == nil && f.template.Type == "" && (f.publish || f.after != 0 || f.template.Topic+f.template.Key+f.template.At != "") {
		err = errors.New("--publish, --topic, --key, --after and --at need --type; in a document, each message has its own")
	}
	return err
}

func (f *busFlags) run(command *cobra.Command) error {
	document, err := f.read(command.InOrStdin())
	if err != nil {
		return err
	}
	r := request{path: apiPrefix + "send", query: url.Values{"pipeline": {f.pipeline}}, body: document}
	return ask(command, &f.remoteFlags, r, func(w io.Writer, sent api.Sent) {
		fmt.Fprintf(w, "sent %s through %s\n", counted(sent.Messages, "message"), inert(sent.Pipeline))
	})
}

func (f *busFlags) read(input io.Reader) (json.RawMessage, error) {
	text, err := io.ReadAll(io.LimitReader(input, maxBusInput+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxBusInput {
		return nil, fmt.Errorf("standard input is over %d bytes, which is more than one transaction takes; send it in parts", maxBusInput)
	}
	if text = bytes.TrimPrefix(text, []byte("\ufeff")); f.template.Type == "" {
		if _, err := bus.Parse(text); err != nil {
			return nil, fmt.Errorf("%w; to send each line as a message's data, add --type", err)
		}
		return text, nil
	}
	message, intent := f.template, "send"
	if f.publish {
		intent = "publish"
	}
	if f.after != 0 {
		message.After = f.after.String()
	}
	var messages []busMessage
	for i, line := range bytes.Split(text, []byte("\n")) {
		if message.Data = bytes.TrimSpace(line); len(message.Data) == 0 {
			continue
		}
		if !json.Valid(message.Data) {
			return nil, fmt.Errorf("line %d is not JSON, and nothing was sent; write one value a line, in UTF-8", i+1)
		}
		messages = append(messages, message)
	}
	if len(messages) == 0 {
		return nil, errors.New("standard input is empty; write one JSON value a line")
	}
	return marshalPlainly(map[string][]busMessage{intent: messages})
}

// marshalPlainly leaves <, > and & as they were typed.
func marshalPlainly(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.Bytes(), err
}
