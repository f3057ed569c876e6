package kafkaconf

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Explain adds to err the ACL that is missing, or the remedy for a refused login or certificate.
// The resource is what was being used, such as `topic "orders"`, `transactional id "x"` or `group "g"`.
// Other errors, and those already explained, pass unchanged.
func Explain(err error, resource string) error {
	if _, done := errors.AsType[*explainedError](err); done {
		return err
	}
	if advice, _ := diagnose(err, resource); advice != "" {
		return &explainedError{fmt.Errorf("%w (%s)", err, advice)}
	}
	return err
}

type explainedError struct{ error }

func (e *explainedError) Unwrap() error { return e.error }

// NeedsOperator reports whether err is a refusal of an ACL, a login or a certificate, which a retry alone will not cure.
func NeedsOperator(err error) bool {
	_, refused := diagnose(err, "")
	return refused
}

func diagnose(err error, resource string) (advice string, refused bool) {
	// A request can be denied for another resource than its caller had in mind.
	named := func(kind string) string {
		if strings.HasPrefix(resource, kind) {
			return resource
		}
		return "the " + kind + " used with " + resource
	}
	switch {
	case err == nil:
		return "", false
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return "missing ACL on " + named("topic") + ": allow this user Write to publish, Read to consume, " +
			"DescribeConfigs to check its settings and Create to create it", true
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return "missing ACL on " + named("group") + ": allow this user Read", true
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return "missing ACL on " + named("transactional id") + ": allow this user Write, best on the prefix in transactionalIDPrefix", true
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		return "missing ACL: allow this user Write on " + named("topic") + ", and before Kafka 2.8 IdempotentWrite on the cluster", true
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "Kafka refused the login: check saslUsername, saslPassword and saslMechanism, or the oidc keys", true
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return "this listener does not offer that login: check authType, saslMechanism and the port in brokers", true
	case is[*credentialError](err):
		return "", true
	case is[*tls.CertificateVerificationError](err):
		return "the server's certificate was refused: it must be in date, name the host that is dialled, and be signed by a CA in caCert", true
	case is[tls.RecordHeaderError](err):
		return "the listener does not speak TLS: check the port in brokers, or set disableTls", true
	case isCertificateAlert(err):
		return "the broker refused the client's certificate: clientCert must be given, in date, and signed by a CA that the broker trusts", true
	case is[*kgo.ErrFirstReadEOF](err): // a broker that is stopping does this too
		return "if this persists, check that authType and disableTls suit the listener", false
	}
	return "", false
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

// isCertificateAlert goes by text, as crypto/tls does not export the type of an alert that it receives.
func isCertificateAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	if !ok || op.Op != "remote error" {
		return false
	}
	return strings.Contains(op.Err.Error(), "certificate") || strings.Contains(op.Err.Error(), "handshake failure")
}
