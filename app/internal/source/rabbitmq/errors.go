package rabbitmq

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/source/rabbitmq/stream"
)

const seeSettingAPosition = ` with "sluice offsets set"`

// explainDial adds a remedy to the refusals that need a person.
func explainDial(err error, address string, settings *config.RabbitMQ) error {
	var (
		remedy string
		alert  *net.OpError
	)
	switch {
	case errors.Is(err, stream.BadCredentials), errors.Is(err, stream.SASLFailure):
		remedy = "check username and password"
		if settings.SASLMechanism == "EXTERNAL" {
			remedy = "the broker needs a user named as in the client certificate"
		}
	case errors.Is(err, stream.LoopbackOnly):
		remedy = "create another user for sluice"
	case errors.Is(err, stream.MechanismUnsupported):
		remedy = "change saslMechanism, or the broker's auth_mechanisms"
	case errors.Is(err, stream.VHostDenied):
		remedy = fmt.Sprintf("check that vhost %q exists and that the user has permissions in it", settings.VHost)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		remedy = "the broker's certificate must be in date, come from a CA in the tls settings and name the host or tls.serverName"
	case errors.As(err, &alert) && alert.Op == "remote error":
		remedy = "the broker refused the TLS handshake; give a client certificate that is in date and from a CA that it trusts"
	case errors.Is(err, stream.ErrWrongProtocol), errors.As(err, new(tls.RecordHeaderError)):
		remedy = "use the port of the rabbitmq_stream plugin, usually 5552, or 5551 with tls"
	case errors.Is(err, stream.ErrSilent) && settings.TLS != nil:
		// A plain listener takes the TLS greeting for the start of a huge frame, and waits for the rest.
		return fmt.Errorf("connect to RabbitMQ at %s: %w; if it is up, check that this is its TLS port, usually 5551", address, err)
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("connect to RabbitMQ at %s: %w; if it is up, check the address and that the rabbitmq_stream plugin is enabled", address, err)
	default:
		return fmt.Errorf("connect to RabbitMQ at %s: %w", address, err)
	}
	return pipeline.Stop(fmt.Errorf("connect to RabbitMQ at %s: %w: %s", address, err, remedy))
}

// explain names the stream, and adds a remedy to the refusals that need a person.
func (l *lane) explain(err error) error {
	var remedy string
	switch {
	case err == nil, errors.As(err, new(*pipeline.GapError)):
		return err
	case errors.Is(err, stream.NoSuchStream):
		remedy = fmt.Sprintf("create it in virtual host %q, or correct streams or vhost", l.source.settings.VHost)
	case errors.Is(err, stream.AccessRefused):
		remedy = fmt.Sprintf("give the user read permission on it in virtual host %q", l.source.settings.VHost)
	case errors.Is(err, stream.PreconditionFailed):
		remedy = "set a consumerName of at most 230 bytes that no other application uses"
	case errors.Is(err, stream.ErrChunkTooLarge):
		remedy = "have publishers send smaller batches, and set the position after this chunk" + seeSettingAPosition
	default:
		return fmt.Errorf("stream %q: %w", l.name, err)
	}
	return pipeline.Stop(fmt.Errorf("stream %q: %w: %s", l.name, err, remedy))
}

func lacksFeature(setting, needed string, version stream.Version) error {
	return pipeline.Stop(fmt.Errorf("%s needs RabbitMQ %s or later, and the broker is %s: upgrade it or remove the setting",
		setting, needed, version))
}
