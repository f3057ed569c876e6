package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sluice/app/internal/operate"
)

// maxSampleBytes leaves room in a request for JSON's escapes.
const maxSampleBytes = 2 << 20

type sampleFlags struct {
	input, key, contentType string
	values, headers         []string
}

func newPreviewCommand() *cobra.Command {
	var remote remoteFlags
	var trial operate.Trial
	var samples sampleFlags
	cmd := &cobra.Command{
		Use:   "preview PIPELINE",
		Short: "Show what samples or the next records would become, committing nothing",
		Long: `Put samples, or else the source's next records, through a running pipeline's transforms. For a
pubsub sink it shows the record as it would be published. Nothing is written and no function is called.`,
		Example: `  sluice preview orders --from first -n 3
  sluice preview orders --value '{"id":7}' --key o-7
  sluice preview orders --input samples.jsonl`,
		Args: onePipeline,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			trial.Pipeline = args[0]
			if trial.Samples, err = samples.read(cmd.InOrStdin()); err != nil {
				return err
			}
			return ask(cmd, &remote, request{path: apiPrefix + "preview", body: trial}, printOutcomes)
		},
	}
	remote.register(cmd)
	registerLook(cmd, &trial.Look)
	cmd.Flags().StringArrayVar(&samples.values, "value", nil, "a sample's `body`; may be repeated")
	cmd.Flags().StringVar(&samples.input, "input", "", "`file` of samples, or - for standard input: one JSON document, or one sample a line")
	cmd.Flags().StringVar(&samples.key, "key", "", "the samples' key")
	cmd.Flags().StringVar(&samples.contentType, "content-type", "", "the samples' media `type`")
	cmd.Flags().StringArrayVar(&samples.headers, "header", nil, "a header of the samples, as `name=value`; may be repeated")
	return cmd
}

func (f *sampleFlags) read(stdin io.Reader) (samples []operate.Message, err error) {
	values := f.values
	if f.input != "" {
		if f.input != "-" {
			file, err := os.Open(f.input)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			stdin = file
		}
		more, err := splitSamples(stdin)
		if err != nil {
			return nil, fmt.Errorf("--input: %w", err)
		}
		values = append(values, more...)
	}
	if len(values) == 0 && (f.key+f.contentType != "" || len(f.headers) > 0) {
		return nil, errors.New("--key, --content-type and --header describe samples; give some with --value or --input")
	}
	sample := operate.Message{ContentType: f.contentType}
	if f.key != "" {
		sample.Key = operate.NewData([]byte(f.key))
	}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok {
			return nil, fmt.Errorf("--header is %q; write name=value", header)
		}
		sample.Headers = append(sample.Headers, operate.Header{Name: name, Value: operate.NewData([]byte(value))})
	}
	for _, value := range values {
		sample.Value = operate.NewData([]byte(value))
		samples = append(samples, sample)
	}
	return samples, nil
}

func splitSamples(in io.Reader) (values []string, _ error) {
	content, err := io.ReadAll(io.LimitReader(in, maxSampleBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(content) > maxSampleBytes:
		return nil, fmt.Errorf("it is over %d bytes; give fewer samples", maxSampleBytes)
	case bytes.HasPrefix(content, []byte{0xff, 0xfe}) || bytes.HasPrefix(content, []byte{0xfe, 0xff}):
		return nil, errors.New("it is in UTF-16; save it as UTF-8")
	}
	if content = bytes.TrimPrefix(content, []byte("\ufeff")); json.Valid(content) {
		return []string{string(bytes.TrimSpace(content))}, nil
	}
	for line := range strings.FieldsFuncSeq(string(content), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if strings.TrimSpace(line) != "" {
			values = append(values, line)
		}
	}
	if len(values) == 0 {
		return nil, errors.New("it holds no sample")
	}
	return values, nil
}

func printOutcomes(w io.Writer, found operate.Outcomes) {
	if len(found.Results) == 0 {
		fmt.Fprintln(w, nothingThere)
	}
	for _, result := range found.Results {
		printRecord(w, result.Input)
		switch {
		case result.Output == nil && result.Dropped:
			fmt.Fprintln(w, "  is dropped by a transform")
		case result.Output == nil:
			fmt.Fprintln(w, "  is a bad record:", inertLines(result.Error))
		case result.Topic == "":
			fmt.Fprintln(w, "  goes to the sink as")
		default:
			fmt.Fprintf(w, "  goes to topic %s as\n", inert(result.Topic))
		}
		if result.Output != nil {
			printMessage(w, "    ", *result.Output)
		}
	}
}
