package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	dapr "github.com/dapr/go-sdk/client"
	"github.com/dapr/go-sdk/service/common"
	daprservice "github.com/dapr/go-sdk/service/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"sluice/test/replica"
)

const (
	appCallers = 64
	// appRun is how long the callers go on calling.
	appRun = time.Second
)

func init() { addJob("components", compareComponents) }

// daprApp is an ordinary app on go-sdk, with its own daprd.
type daprApp struct {
	job
	client dapr.Client
	run    time.Duration

	published, subscribed *topic
	// orders numbers all that is published.
	orders     atomic.Int64
	deliveries deliveries
	// saved goes by the number of scopes.
	saved map[int]*stored
}

// appTask is one run. It gives the number of records, and may give a check to make once the clock has stopped.
type appTask func(context.Context, *daprApp) (records int, check func() error, _ error)

func compareComponents(ctx context.Context, a *arena, o options) (rows []row, err error) {
	const stockName, stockPubSub, stockState = string(replica.Stock), "pubsub.kafka", "state.sqlite, on a local file"
	o.contenders = []string{stockName, sidecarName}
	if err := a.warmCommits(ctx, o); err != nil {
		return nil, err
	}
	apps := map[string]*daprApp{}
	topics := make([]*topic, 2*len(o.contenders))
	for i := range topics {
		if topics[i], err = createTopic(ctx, a.Kafka.Brokers(), a.newName()); err != nil {
			return nil, err
		}
	}
	defer func() { err = errors.Join(err, removeTogether(ctx, topics...)) }()
	for i, mode := range o.contenders {
		app := &daprApp{saved: map[int]*stored{}, published: topics[2*i], subscribed: topics[2*i+1], run: time.Duration(o.scaled(int(appRun)))}
		app.deliveries.results = make(chan error, o.scaled(appDeliveries))
		stop, err := app.start(ctx, a, replica.Mode(mode))
		defer stop()
		if err != nil {
			return nil, err
		}
		apps[mode] = app
	}
	for _, c := range []struct {
		job, beside string
		task        appTask
	}{
		{"An app's publish, 64 callers", stockPubSub, publishSingly},
		{"An app's bulk publish of 100, 8 callers", stockPubSub, publishInBulk},
		{"An app's subscription, 6 partitions", stockPubSub, receive(o.scaled(appDeliveries))},
		{"An app's save, 64 callers, no scope", stockState, save(0)},
		{"An app's save, 64 callers, 4 scopes", stockState, save(appScopes)},
		{"An app's get, 64 callers, no scope", stockState, get(0)},
		{"An app's get, 64 callers, 4 scopes", stockState, get(appScopes)},
		{"An app's transaction, 64 callers, no scope", stockState, transact(0)},
		{"An app's transaction, 64 callers, 4 scopes", stockState, transact(appScopes)},
	} {
		log.Print(c.job)
		run := func(mode string) (throughput, error) { return apps[mode].measure(ctx, a, c.task) }
		warm := o
		warm.rounds = 1
		if _, err := alternate(warm, run); err != nil {
			return rows, err
		}
		runs, err := alternate(o, run)
		if err != nil {
			return rows, err
		}
		rows = append(rows, rateRow(c.job, runs[sidecarName], c.beside, runs[stockName], 0))
	}
	return rows, errors.Join(apps[stockName].auditPublished(ctx), apps[sidecarName].auditPublished(ctx))
}

func (app *daprApp) resources(a *arena, mode replica.Mode) string {
	brokers, group := a.Kafka.Brokers(), []string{"name: initialOffset, value: oldest", "name: consumerGroup, value: " + app.subscribed.name}
	if mode == replica.Sidecar {
		return replica.KafkaComponent("kafka", "pubsub.kafka-txn", brokers, group...) +
			replica.KafkaComponent("store", "state.kafka-txn", brokers, "name: topic, value: "+a.newName())
	}
	// On its default busyTimeout, SQLite fails some of so many writers.
	file := fmt.Sprintf("name: connectionString, value: %q", filepath.Join(a.dir, a.newName()+".db"))
	return replica.KafkaComponent("kafka", "pubsub.kafka", brokers, group...) + replica.Component("store", "state.sqlite", file, "name: busyTimeout, value: 20s")
}

// start gives a stop to call even after an error.
func (app *daprApp) start(ctx context.Context, a *arena, mode replica.Mode) (stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return func() {}, err
	}
	service := daprservice.NewServiceWithListener(listener)
	stop = func() {
		if app.client != nil {
			app.client.Close()
		}
		if app.replica != nil {
			app.replica.Stop()
		}
		_ = service.Stop() // It cannot fail.
	}
	if err := service.AddTopicEventHandler(&common.Subscription{PubsubName: "kafka", Topic: app.subscribed.name}, app.deliveries.take); err != nil {
		return stop, err
	}
	go service.Start() //nolint:errcheck // It only ends by Stop.

	appPort := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	// Hot reload would give this daprd the resources of the next.
	own := *a
	own.dir = filepath.Join(a.dir, app.published.name)
	if app.job, err = own.startDaprd(ctx, mode, app.resources(a, mode), "--app-port", appPort, "--app-protocol", "grpc"); err != nil {
		return stop, err
	}
	if err := app.replica.Daprd.WaitForLog(ctx, "dapr initialized"); err != nil {
		return stop, err
	}
	conn, err := grpc.NewClient(app.replica.DaprGRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err == nil {
		app.client = dapr.NewClientWithConnection(conn)
	}
	return stop, err
}

func (app *daprApp) measure(ctx context.Context, a *arena, task appTask) (throughput, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var check func() error
	result, err := a.spend(app.job, func() (records int, err error) {
		records, check, err = task(ctx, app)
		return records, err
	})
	if err == nil && check != nil {
		err = check()
	}
	return result, err
}

// nextOrder gives numbers that no run has used.
func (app *daprApp) nextOrder() int { return int(app.orders.Add(1) - 1) }
