package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sluice/app/internal/config"
	"sluice/app/internal/sink/rabbitmq"
	"sluice/app/internal/tlsconfig"
)

type sendFlags struct {
	target               rabbitmq.Target
	lines                rabbitmq.Lines
	host                 string
	port                 uint16
	passwordFile, caFile string
	useTLS               bool
	bus                  busFlags
}

func newSendCommand() *cobra.Command {
	var f sendFlags
	command := &cobra.Command{
		Use:   "send (STREAM | --pipeline NAME)",
		Short: "Publish standard input to a RabbitMQ stream, or to Kafka in one transaction",
		Long: fmt.Sprintf(`Publish each line of standard input as one message to a RabbitMQ stream, in order.

Blank lines, a UTF-8 byte order mark and CR before LF are dropped. A line may hold
%d bytes, which fits RabbitMQ's frame of 1 MiB. send waits until the broker
has confirmed every message and prints their number. It stops at the first line
that it cannot send, names it, and fails.

The password comes from --password-file, else RABBITMQ_PASSWORD, else is guest.

With --pipeline, send asks a running sluice to write to Kafka: all messages or none,
and it returns once they are committed. Standard input is one JSON document with
"send" and "publish" lists or, with --type, the JSON data of one message a line.`, rabbitmq.MaxLine),
		Example: `  echo '{"id":"A-1","total":12.50}' | sluice send orders --create
  sluice send orders --id-field id --content-type application/json < orders.jsonl
  sluice send orders --address mq.example.com:5551 --ca-cert ca.pem \
    --username shop --password-file password.txt < orders.jsonl
  sluice send --pipeline client < messages.json
  echo '{"OrderId":"A-1"}' | sluice send --pipeline client --type 'Shop.Remind, Shop' --after 30m`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.target.Stream, "stream", "", "the stream's `NAME`, in place of the argument")
	flags.BoolVar(&f.target.Create, "create", false, "create the stream if it is missing")
	flags.StringVar(&f.lines.IDField, "id-field", "", "take the message id from this top-level JSON `FIELD`")
	flags.StringVar(&f.lines.ContentType, "content-type", "", "give the messages this content `TYPE`")
	flags.StringVar(&f.target.Address, "address", "", "the broker's `HOST:PORT` (default localhost:5552)")
	flags.StringVar(&f.host, "host", "localhost", "the broker's `HOST`, in place of --address")
	flags.Uint16Var(&f.port, "port", 0, "the broker's stream `PORT` (default 5552, with TLS 5551)")
	flags.StringVar(&f.target.VHost, "vhost", "/", "the virtual host's `NAME`")
	flags.StringVar(&f.target.Username, "username", "guest", "log in as `USER`")
	flags.StringVar(&f.passwordFile, "password-file", "", "read the password from `FILE`")
	flags.BoolVar(&f.useTLS, "tls", false, "connect with TLS")
	flags.StringVar(&f.caFile, "ca-cert", "", "trust the authorities in this PEM `FILE`; implies --tls")
	command.MarkFlagsMutuallyExclusive("address", "host")
	command.MarkFlagsMutuallyExclusive("address", "port")
	f.bus.register(command)
	return command
}

func (f *sendFlags) run(command *cobra.Command, args []string) error {
	if err := f.bus.check(command, args); err != nil {
		return err
	}
	if f.bus.pipeline != "" {
		return f.bus.run(command)
	}
	target, err := f.resolveTarget(command.Context(), args)
	if err != nil {
		return err
	}
	count, err := rabbitmq.SendLines(command.Context(), target, f.lines, command.InOrStdin())
	if err == nil || count > 0 {
		fmt.Fprintf(command.OutOrStdout(), "sent %s to %s\n", counted(count, "message"), target.Stream)
	}
	switch {
	case errors.Is(err, rabbitmq.ErrNoStream):
		return fmt.Errorf("%w; add --create to create it", err)
	case errors.Is(err, rabbitmq.ErrLogin):
		return fmt.Errorf("%w; check --username, and --password-file or RABBITMQ_PASSWORD", err)
	}
	return err
}

func (f *sendFlags) resolveTarget(ctx context.Context, args []string) (target rabbitmq.Target, err error) {
	target = f.target
	if len(args) == 1 {
		if target.Stream != "" {
			return target, errors.New("name the stream once: as the argument or with --stream")
		}
		target.Stream = args[0]
	}
	if target.Stream == "" {
		return target, errors.New("name the stream, as in: sluice send orders")
	}
	if target.TLS, err = f.loadTLS(ctx); err != nil {
		return target, fmt.Errorf("--ca-cert %s: %w", f.caFile, err)
	}
	if target.Address == "" {
		usualPort := uint16(5552)
		if target.TLS != nil {
			usualPort = 5551
		}
		target.Address = net.JoinHostPort(f.host, strconv.Itoa(int(cmp.Or(f.port, usualPort))))
	}
	if _, _, err := net.SplitHostPort(target.Address); err != nil || strings.ContainsAny(target.Address, "@/") {
		// Not quoted: a URL may hold a password.
		return target, errors.New("the address must be HOST:PORT, such as localhost:5552")
	}
	target.Password, err = f.password()
	return target, err
}

func (f *sendFlags) password() (string, error) {
	if f.passwordFile == "" {
		return cmp.Or(os.Getenv("RABBITMQ_PASSWORD"), "guest"), nil
	}
	content, err := os.ReadFile(f.passwordFile)
	if err != nil {
		return "", fmt.Errorf("--password-file: %w", err)
	}
	password := strings.TrimRight(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n")
	if password == "" {
		return "", fmt.Errorf("--password-file: %s is empty", f.passwordFile)
	}
	return password, nil
}

func (f *sendFlags) loadTLS(ctx context.Context) (*tls.Config, error) {
	if !f.useTLS && f.caFile == "" {
		return nil, nil
	}
	var settings config.TLS
	if f.caFile != "" {
		content, err := os.ReadFile(f.caFile)
		if err != nil {
			return nil, err
		}
		settings.CACert = config.Literal(string(content))
	}
	loaded, err := tlsconfig.Load(ctx, &settings)
	if err != nil {
		return nil, errors.New("the file holds no readable PEM certificate")
	}
	return loaded, nil
}
