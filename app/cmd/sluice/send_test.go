package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/test/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func runSend(t *testing.T, input string, args ...string) (string, error) {
	var output strings.Builder
	command := newSendCommand()
	command.SilenceUsage, command.SilenceErrors = true, true
	command.SetIn(strings.NewReader(input))
	command.SetOut(&output)
	command.SetArgs(args)
	err := command.ExecuteContext(t.Context())
	return output.String(), err
}

func TestSendCreatesOnlyWhenAsked(t *testing.T) {
	t.Setenv("RABBITMQ_PASSWORD", "")
	address, name := stack.SharedRabbitMQ(t).StreamAddr(), stack.Name(t)
	output, err := runSend(t, "a\n", name, "--address", address)
	require.ErrorContains(t, err, "add --create")
	require.Empty(t, output)

	output, err = runSend(t, "a\n\nb", "--stream", name, "--address", address, "--create")
	require.NoError(t, err)
	require.Equal(t, "sent 2 messages to "+name+"\n", output)

	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	output, err = runSend(t, "{\"id\":1}\nc\n", name, "--host", host, "--port", port, "--create", "--id-field", "id")
	require.ErrorContains(t, err, "line 2: not valid JSON")
	require.Equal(t, "sent 1 message to "+name+"\n", output)
}

func TestSendDefaults(t *testing.T) {
	t.Setenv("RABBITMQ_PASSWORD", "")
	flags := sendFlags{host: "localhost"}
	resolve := func() []string {
		target, err := flags.resolveTarget(t.Context(), []string{"orders"})
		require.NoError(t, err)
		return []string{target.Address, target.Password}
	}
	require.Equal(t, []string{"localhost:5552", "guest"}, resolve())

	t.Setenv("RABBITMQ_PASSWORD", "from the environment")
	flags.useTLS = true
	require.Equal(t, []string{"localhost:5551", "from the environment"}, resolve())

	flags.host, flags.port, flags.passwordFile = "::1", 7, filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(flags.passwordFile, []byte("/?#% \r\n"), 0o600))
	require.Equal(t, []string{"[::1]:7", "/?#% "}, resolve())
}

func TestSendRefusesBadArguments(t *testing.T) {
	address, empty := stack.SharedRabbitMQ(t).StreamAddr(), filepath.Join(t.TempDir(), "empty")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	for want, args := range map[string][]string{
		"name the stream, as in":      {},
		"name the stream once":        {"a", "--stream", "b"},
		"none of the others":          {"a", "--host", "127.0.0.1"},
		"must be HOST:PORT":           {"a", "--address", "amqp://me:s3cret@" + address},
		"is empty":                    {"a", "--password-file", empty},
		"no readable PEM certificate": {"a", "--ca-cert", empty},
	} {
		_, err := runSend(t, "", append([]string{"--address", address}, args...)...)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "s3cret")
	}
}
