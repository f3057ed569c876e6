// Command demo sends orders through real brokers and the shipped resources, and prints the events that reach Kafka.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"sluice/test/replica"
	"sluice/test/stack"
)

const (
	name     = "orders" // of the stream and the topic in components/orders.yaml
	patience = 2 * time.Minute
)

var orders = []string{
	`{"id":"A-1001","customer":"Ada","item":"kettle","total":39.90}`,
	`{"id":"A-1002","customer":"Grace","item":"teapot","total":24.50}`,
	`{"id":"A-1003","customer":"Linus","item":"mug","total":7.00}`,
	`{"id":"A-1004","customer":"Zoë","item":"green tea","total":12.25}`,
	`{"id":"A-1005","customer":"Ken","item":"tray","total":18.00}`,
}

func main() {
	dapr := flag.Bool("dapr", false, "run through a real daprd, not embedded")
	flag.Parse()
	log.SetFlags(0)
	mode := replica.Embedded
	if *dapr {
		mode = replica.Sidecar
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, mode)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, mode replica.Mode) error {
	binary, err := replica.Build(ctx)
	if err != nil {
		return err
	}
	log.Print("Starting RabbitMQ and Kafka.")
	brokers, err := stack.StartBrokers(ctx, stack.KafkaOptions{}, stack.RabbitMQOptions{})
	if err != nil {
		return err
	}
	defer brokers.Stop()

	log.Printf("Sending %d orders to the stream %q.", len(orders), name)
	send := exec.CommandContext(ctx, binary, "send", name, "--create", "--id-field", "id", "--address", brokers.RabbitMQ.StreamAddr())
	send.Stdin = strings.NewReader(strings.Join(orders, "\n"))
	if output, err := send.CombinedOutput(); err != nil {
		return fmt.Errorf("sluice send: %w\n%s", err, output)
	}

	log.Printf("Running sluice in the %s mode on components/*.yaml.", mode)
	if err := bridge(ctx, mode, brokers); err != nil {
		return err
	}

	log.Printf("Reading the topic %q:", name)
	records, err := readTopic(ctx, brokers.Kafka.Brokers())
	if err != nil {
		return err
	}
	for _, r := range records {
		fmt.Printf("%s\n", r.Value)
	}
	if err := compare(records, orders); err != nil {
		return err
	}
	log.Printf("Each of the %d orders is in Kafka once.", len(orders))
	return nil
}

// bridge runs sluice until it has moved the whole stream.
func bridge(ctx context.Context, mode replica.Mode, brokers *stack.Brokers) error {
	dir, err := stack.NewDir("demo")
	if err != nil {
		return err
	}
	defer dir.Remove()
	if err := copyResources(dir.Path, brokers); err != nil {
		return err
	}
	sluice, err := replica.Start(ctx, replica.Options{Mode: mode, Resources: dir.Path, Args: []string{"--until-end"}})
	if err != nil {
		return err
	}
	defer sluice.Stop()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	code, err := sluice.App.Wait(ctx)
	if err != nil {
		return fmt.Errorf("waiting for sluice: %w\n%s", err, sluice.Logs())
	}
	if code != 0 {
		return fmt.Errorf("sluice ended with status %d\n%s", code, sluice.Logs())
	}
	log.Print(sluice.App.Log())
	return nil
}

// copyResources copies the shipped resources, with the addresses of these brokers in place of the usual ones.
func copyResources(to string, brokers *stack.Brokers) error {
	root, err := stack.Root()
	if err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(brokers.RabbitMQ.StreamAddr())
	if err != nil {
		return err
	}
	addresses := strings.NewReplacer("localhost:9092", brokers.Kafka.Brokers(), "host: localhost", "host: "+host, "port: 5552", "port: "+port)
	files, err := filepath.Glob(filepath.Join(root, "components", "*.yaml"))
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(to, filepath.Base(file)), []byte(addresses.Replace(string(text))), 0o600); err != nil {
			return err
		}
	}
	return nil
}
