package rabbitmq

import (
	"context"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
	"sluice/test/stack"
)

func startError(t *testing.T, settings *config.RabbitMQ) error {
	_, err := newLane(t, settings).Start(testContext(t))
	return err
}

func TestRefusalsStopAndNameTheRemedy(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name, outsider := b.newStream(), stack.Name(t)
	b.addUser(outsider, "s3cret", "^$")
	amqpURL, err := url.Parse(b.AMQPURL())
	require.NoError(t, err)

	for remedy, change := range map[string]func(*config.RabbitMQ){
		"check username and password": func(s *config.RabbitMQ) { s.Password = config.Literal("s3cret") },
		`vhost "elsewhere" exists`:    func(s *config.RabbitMQ) { s.VHost = "elsewhere" },
		"change saslMechanism":        func(s *config.RabbitMQ) { s.SASLMechanism = "EXTERNAL" },
		"create it in virtual host":   func(s *config.RabbitMQ) { s.Streams = []string{"missing"} },
		"usually 5552":                func(s *config.RabbitMQ) { s.Addresses = []string{amqpURL.Host} },
		"give the user read permission": func(s *config.RabbitMQ) {
			s.Username, s.Password = config.Literal(outsider), config.Literal("s3cret")
		},
	} {
		t.Run(remedy, func(t *testing.T) {
			t.Parallel()
			settings := b.settings(name)
			change(settings)
			l := newLane(t, settings)
			_, err := l.Open(testContext(t), position{}.encode())
			requireStop(t, err, remedy)
			require.NotContains(t, err.Error(), "s3cret")
			_, _, err = l.Acquire(testContext(t), func() {})
			requireStop(t, err, remedy)
		})
	}

	settings := b.settings()
	settings.SuperStreams = []string{"missing"}
	_, err = newSource(t, settings).Lanes(testContext(t))
	requireStop(t, err, `no super stream "missing"`)
}

func TestRotatedPassword(t *testing.T) {
	t.Parallel()
	b := sharedBroker(t)
	name, user := b.newStream(), stack.Name(t)
	b.publish(name, []string{"a"})
	b.addUser(user, "old /?#%", ".*")
	settings := b.settings(name)
	settings.Username, settings.Password = config.Literal(user), config.Literal("old /?#%")
	l := newLane(t, settings)
	require.Len(t, readAll(t, l).records, 1)

	b.manage(http.MethodPut, "users/"+user, map[string]string{"password": "new", "tags": ""})
	_, err := l.Open(testContext(t), position{}.encode())
	requireStop(t, err, "check username and password")
	settings.Password = config.Literal("new")
	require.Len(t, readAll(t, l).records, 1)
}

func TestCancelInterruptsALogin(t *testing.T) {
	t.Parallel()
	settings := sharedBroker(t).settings("any")
	settings.Password = config.Literal("wrong, which takes the broker 3 s to say")
	ctx, cancel := context.WithTimeout(t.Context(), poll)
	defer cancel()
	_, err := newLane(t, settings).End(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}
