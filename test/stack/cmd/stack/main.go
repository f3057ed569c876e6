// Command stack installs and runs the servers that sluice is tested on.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"sluice/test/stack"
)

const usage = `usage:
  stack install          install every server that the tests use
  stack up               leave Kafka and RabbitMQ running on their usual ports
  stack down             stop those, and delete their data
  stack with -- CMD...   run CMD with a Kafka, a RabbitMQ and a MongoDB that its tests share`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// exitCode is the failure of a command that has already explained itself.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

func run(ctx context.Context, args []string) error {
	if len(args) > 2 && args[0] == "with" && args[1] == "--" {
		return with(ctx, args[2:])
	}
	commands := map[string]func(context.Context) error{"install": stack.InstallAll, "up": up, "down": down, serveCommand: serve}
	if len(args) != 1 || commands[args[0]] == nil {
		return errors.New(usage)
	}
	return commands[args[0]](ctx)
}

func with(ctx context.Context, command []string) error {
	brokers, err := stack.StartBrokers(ctx, stack.KafkaOptions{}, stack.RabbitMQOptions{})
	if err != nil {
		return err
	}
	defer brokers.Stop()
	mongoDB, err := stack.StartMongoDB(ctx, stack.MongoDBOptions{})
	if err != nil {
		return err
	}
	defer mongoDB.Stop()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = slices.Concat(os.Environ(), brokers.Env(), mongoDB.Env())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exitCode(exit.ExitCode())
	}
	return err
}
