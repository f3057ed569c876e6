package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"sluice/test/kafkatest"
	"sluice/test/replica"
	"sluice/test/stack"
)

var allModes = []replica.Mode{replica.Embedded, replica.Sidecar, replica.Stock}

func TestAMessageBecomesAnEvent(t *testing.T) {
	inModes(t, func(b *bridge, mode replica.Mode) {
		t, created := b.T, time.Now().Add(-time.Hour).Truncate(time.Second)
		const body = `{"n":9007199254740993}`
		b.Rabbit().Publish(b.Name, amqp091.Publishing{
			MessageId: "order-1", Timestamp: created, ContentType: "application/json", Body: []byte(body),
			Headers: amqp091.Table{"tenant": "acme", "partitionNumber": "99"},
		}, amqp091.Publishing{MessageId: "order-1", Body: []byte{0xff, 0xfe, 0}, Headers: amqp091.Table{"bytes": []byte{0xff}}})
		b.configure(mode, "key: messageId,", "")
		log := b.RunToEnd(mode, 0)

		records := b.Kafka.Read(b.Name, 2)
		require.Len(t, records, 2)
		var events [2]event.Event
		for i, r := range records {
			require.NoError(t, json.Unmarshal(r.Value, &events[i]))
			require.NoError(t, events[i].Validate())
			require.Equal(t, "order-1", string(r.Key))
			require.Equal(t, "application/cloudevents+json", kafkatest.Headers(r)["content-type"])
		}
		require.Equal(t, body, string(events[0].Data()))
		require.Equal(t, []byte{0xff, 0xfe, 0}, events[1].Data())
		require.True(t, created.Equal(events[0].Time()))
		require.NotEqual(t, events[0].ID(), events[1].ID())
		require.Equal(t, "acme", kafkatest.Headers(records[0])["tenant"])
		if mode == replica.Stock {
			require.Contains(t, log, "guarantee=at-least-once")
			require.Equal(t, "99", kafkatest.Headers(records[0])["original-partitionNumber"])
			require.Equal(t, "/w==", kafkatest.Headers(records[1])["bytes-base64"])
		} else {
			require.Contains(t, log, "guarantee=exactly-once")
			require.True(t, created.Equal(records[0].Timestamp))
			require.Equal(t, "\xff", kafkatest.Headers(records[1])["bytes"])
		}
	}, allModes...)
}

func TestBinaryEventsGoToATopicNamedAfterTheStream(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.Rabbit().PublishText(b.Name, "a", "b", "c")
	b.configure(replica.Embedded, "", "format: cloudevents-binary, createTopic: {partitions: 4},")
	text, err := os.ReadFile(filepath.Join(b.Resources, "all.yaml"))
	require.NoError(t, err)
	b.Write(strings.Replace(string(text), "topic: "+b.Name+"}", "topic: $source}", 1))
	b.RunToEnd(replica.Embedded, 0)

	b.requireValues("a", "b", "c") // in order, because records without a key share a partition
	require.Equal(t, "00000000000000000002", kafkatest.Headers(b.Kafka.Read(b.Name, 3)[2])["ce_sequence"])
	topics, err := b.Kafka.Admin.ListTopics(b.Ctx, b.Name)
	require.NoError(t, err)
	require.Len(t, topics[b.Name].Partitions, 4)
}

func TestPositionsCarryOverBetweenModes(t *testing.T) {
	t.Parallel()
	for _, keyPrefix := range []string{"appid", "namespace", "name", "none", "Shared"} {
		t.Run(keyPrefix, func(t *testing.T) {
			t.Parallel()
			b := newBridge(t)
			state := replica.KafkaComponent("offsets", "state.kafka-txn", b.Kafka.Brokers(), "name: topic, value: "+b.StateTopic(), "name: keyPrefix, value: "+keyPrefix)
			var sent []string
			for _, mode := range allModes {
				pubsub := "pubsub.kafka-txn"
				if mode == replica.Stock {
					pubsub, mode = "pubsub.kafka", replica.Sidecar
				}
				b.Write(state + replica.KafkaComponent("kafka", pubsub, b.Kafka.Brokers()) + b.pipeline("", "format: raw,"))
				sent = append(sent, fmt.Sprint("message ", len(sent)))
				b.Rabbit().PublishText(b.Name, sent[len(sent)-1])
				b.RunToEnd(mode, 0, "NAMESPACE=shop")
			}
			b.requireValues(sent...)
		})
	}
}

func TestDaprsTopicRulesHoldInBothModes(t *testing.T) {
	inModes(t, func(b *bridge, mode replica.Mode) {
		configure := func(metadata ...string) {
			b.Write(replica.KafkaComponent("kafka", "pubsub.kafka-txn", b.Kafka.Brokers(), metadata...) +
				replica.KafkaComponent("offsets", "state.kafka-txn", b.Kafka.Brokers(), "name: topic, value: "+b.StateTopic()) + b.pipeline("", "format: raw,"))
		}
		b.Rabbit().PublishText(b.Name, "one")
		for _, rule := range []string{"name: allowedTopics, value: other", "name: protectedTopics, value: " + b.Name, "name: publishingScopes, value: 'sluice=other;x='"} {
			configure(rule)
			require.Contains(b.T, b.RunToEnd(mode, 1), "does not let this app publish", rule)
		}
		configure("name: protectedTopics, value: "+b.Name, "name: publishingScopes, value: 'sluice=a,"+b.Name+"'", "name: consumerID, value: '{namespace}'")
		b.RunToEnd(mode, 0, "NAMESPACE=shop")
		require.Len(b.T, b.Kafka.Read("shop"+b.Name, 1), 1)
	}, replica.Embedded, replica.Sidecar)
}

func TestASubscriberGetsTheEventsAndCurlThePosition(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	received := make(chan []byte, 10)
	subscriber := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/dapr/subscribe":
			fmt.Fprintf(w, `[{"pubsubname":"kafka","topic":%q,"route":"/orders"}]`, b.Name)
		case "/orders":
			body, _ := io.ReadAll(r.Body)
			received <- body
		default:
			http.NotFound(w, r)
		}
	}))
	defer subscriber.Close()
	b.Write(replica.KafkaComponent("kafka", "pubsub.kafka-txn", b.Kafka.Brokers(), "name: initialOffset, value: oldest", "name: consumerGroup, value: "+b.Name) +
		replica.KafkaComponent("offsets", "state.kafka-txn", b.Kafka.Brokers(), "name: topic, value: "+b.StateTopic()) + b.pipeline("", ""))
	b.Rabbit().PublishText(b.Name, `{"order":0}`, `{"order":1}`, `{"order":2}`)
	r := b.Start(replica.Options{Mode: replica.Sidecar, DaprdArgs: []string{"--app-port", strings.TrimPrefix(subscriber.URL, "http://127.0.0.1:")}})

	requireOrders := func(numbers ...int) {
		for _, n := range numbers {
			select {
			case body := <-received:
				var e event.Event
				require.NoError(t, json.Unmarshal(body, &e))
				require.JSONEq(t, fmt.Sprintf(`{"order":%d}`, n), string(e.Data()))
			case <-time.After(stack.Patience):
				require.Fail(t, "no event came")
			}
		}
	}
	requireOrders(0, 1, 2)
	key := url.PathEscape(fmt.Sprintf("{%s/%[1]s}position", b.Name))
	answer, err := exec.CommandContext(b.Ctx, "curl", "-sS", "--fail-with-body", "--noproxy", "*", r.DaprURL+"/v1.0/state/offsets/"+key).CombinedOutput()
	require.NoError(t, err, "%s", answer)
	var position struct{ Version, Offset int }
	require.NoError(t, json.Unmarshal(answer, &position), "%s", answer)
	require.Equal(t, struct{ Version, Offset int }{1, 3}, position)

	rewind := fmt.Sprintf(`[{"key":"{%s/%[1]s}position","value":{"version":1,"offset":2}}]`, b.Name)
	answer, err = exec.CommandContext(b.Ctx, "curl", "-sS", "--fail-with-body", "--noproxy", "*", r.DaprURL+"/v1.0/state/offsets", "-d", rewind).CombinedOutput()
	require.NoError(t, err, "%s", answer)
	b.Rabbit().PublishText(b.Name, `{"order":3}`)
	requireOrders(2, 3)
}

func TestSecrets(t *testing.T) {
	inModes(t, func(b *bridge, mode replica.Mode) {
		const wrong = "not-the-password"
		secrets, user := filepath.Join(b.Dir, "secrets.json"), filepath.Join(b.Dir, "user")
		store := func(password string) {
			require.NoError(b.T, os.WriteFile(secrets, fmt.Appendf(nil, `{"rabbit":%q,"brokers":%q}`, password, b.Kafka.Brokers()), 0o600))
		}
		require.NoError(b.T, os.WriteFile(user, []byte("guest\n"), 0o600))
		b.Write(replica.Component("vault", "secretstores.local.file", "name: secretsFile, value: "+secrets) +
			replica.Component("kafka", "pubsub.kafka-txn", "name: brokers, secretKeyRef: {name: brokers}", "name: authType, value: none") + "auth: {secretStore: vault}\n" +
			replica.Component("offsets", "state.kafka-txn", "name: brokers, envRef: BROKERS", "name: authType, value: none", "name: topic, value: "+b.StateTopic()) +
			b.pipeline(fmt.Sprintf("vhost: {envRef: VHOST}, username: {fileRef: %s}, password: {secretKeyRef: {name: rabbit}},", user), "format: raw,"))
		b.Rabbit().PublishText(b.Name, "one")
		env := []string{"BROKERS=" + b.Kafka.Brokers(), "VHOST=/"}

		store(wrong)
		log := b.RunToEnd(mode, 1, env...)
		require.Contains(b.T, log, "password")
		require.NotContains(b.T, log, wrong)

		store("guest")
		b.RunToEnd(mode, 0, env...)
		b.requireValues("one")
	}, replica.Embedded, replica.Sidecar)
}

func TestWhatCannotRunIsRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	b := newBridge(t)
	b.configure(replica.Stock, "", "")
	require.Contains(t, b.RunToEnd(replica.Embedded, 1), "needs a Dapr sidecar")

	txnPubSub := replica.KafkaComponent("kafka", "pubsub.kafka-txn", b.Kafka.Brokers()) + replica.Component("offsets", "state.in-memory")
	b.Write(txnPubSub + b.pipeline("", "format: raw,"))
	require.Contains(t, b.RunToEnd(replica.Sidecar, 1), "at-least-once")

	b.Write(txnPubSub + b.pipeline("", "format: raw,", "guarantee: at-least-once"))
	b.Rabbit().PublishText(b.Name, "accepted")
	require.Contains(t, b.RunToEnd(replica.Sidecar, 0), "guarantee=at-least-once")
	b.requireValues("accepted")
}
