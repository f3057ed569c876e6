package stack

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// These variables name servers that already run.
const (
	envKafka      = "SLUICE_TEST_KAFKA"
	envStream     = "SLUICE_TEST_RABBITMQ_STREAM"
	envAMQP       = "SLUICE_TEST_RABBITMQ_AMQP"
	envManagement = "SLUICE_TEST_RABBITMQ_MANAGEMENT"
	envMongoDB    = "SLUICE_TEST_MONGODB"
)

const (
	// Patience is how long a test waits for what should happen soon, on a machine that may be busy.
	Patience = 3 * time.Minute
	// Tick is how often it looks.
	Tick = 50 * time.Millisecond
)

// Brokers are a Kafka and a RabbitMQ.
type Brokers struct {
	Kafka    *Kafka
	RabbitMQ *RabbitMQ
}

// StartBrokers starts both at the same time.
func StartBrokers(ctx context.Context, kafka KafkaOptions, rabbit RabbitMQOptions) (*Brokers, error) {
	if err := InstallBrokers(ctx); err != nil {
		return nil, err
	}
	b := &Brokers{}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { b.Kafka, err = StartKafka(ctx, kafka); return err })
	group.Go(func() (err error) { b.RabbitMQ, err = StartRabbitMQ(ctx, rabbit); return err })
	if err := group.Wait(); err != nil {
		b.Stop()
		return nil, err
	}
	return b, nil
}

// Env returns the variables that make SharedKafka and SharedRabbitMQ use these brokers in another program.
func (b *Brokers) Env() []string {
	return []string{
		envKafka + "=" + b.Kafka.Brokers(),
		envStream + "=" + b.RabbitMQ.StreamAddr(),
		envAMQP + "=" + b.RabbitMQ.AMQPURL(),
		envManagement + "=" + b.RabbitMQ.ManagementURL(),
	}
}

// Stop stops both.
func (b *Brokers) Stop() {
	if b.Kafka != nil {
		b.Kafka.Stop()
	}
	if b.RabbitMQ != nil {
		b.RabbitMQ.Stop()
	}
}

var (
	started        Brokers
	startedMongoDB *MongoDB
)

var sharedKafka = sync.OnceValues(func() (_ *Kafka, err error) {
	if brokers := os.Getenv(envKafka); brokers != "" {
		return &Kafka{brokers: brokers}, nil
	}
	started.Kafka, err = StartKafka(context.Background(), KafkaOptions{})
	return started.Kafka, err
})

var sharedRabbitMQ = sync.OnceValues(func() (_ *RabbitMQ, err error) {
	if addr := os.Getenv(envStream); addr != "" {
		return &RabbitMQ{streamAddr: addr, amqpURL: os.Getenv(envAMQP), managementURL: os.Getenv(envManagement)}, nil
	}
	started.RabbitMQ, err = StartRabbitMQ(context.Background(), RabbitMQOptions{})
	return started.RabbitMQ, err
})

var sharedMongoDB = sync.OnceValues(func() (_ *MongoDB, err error) {
	if address := os.Getenv(envMongoDB); address != "" {
		return &MongoDB{addresses: []string{address}}, nil
	}
	startedMongoDB, err = StartMongoDB(context.Background(), MongoDBOptions{})
	return startedMongoDB, err
})

// SharedKafka returns the Kafka that tests share, starting it if need be. Do not stop or disturb it.
func SharedKafka(t testing.TB) *Kafka {
	t.Helper()
	kafka, err := sharedKafka()
	if err != nil {
		t.Fatal(err)
	}
	return kafka
}

// SharedRabbitMQ returns the RabbitMQ that tests share, starting it if need be. Do not stop or disturb it.
func SharedRabbitMQ(t testing.TB) *RabbitMQ {
	t.Helper()
	rabbit, err := sharedRabbitMQ()
	if err != nil {
		t.Fatal(err)
	}
	return rabbit
}

// SharedMongoDB returns the standalone MongoDB that tests share, starting it if need be. Do not stop or disturb it.
func SharedMongoDB(t testing.TB) *MongoDB {
	t.Helper()
	mongoDB, err := sharedMongoDB()
	if err != nil {
		t.Fatal(err)
	}
	return mongoDB
}

// Main runs a package's tests, stops the shared servers that they started, and exits.
func Main(m *testing.M) {
	code := m.Run()
	started.Stop()
	if startedMongoDB != nil {
		startedMongoDB.Stop()
	}
	os.Exit(code)
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns a new name for a stream, topic or group, which shows the test that asked for it.
func Name(t testing.TB) string {
	test := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return fmt.Sprintf("%.40s-%s", test, strings.ToLower(rand.Text()[:8]))
}
