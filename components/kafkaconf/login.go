package kafkaconf

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	authNone        = "none"
	authCertificate = "certificate"
	authMTLS        = "mtls"
	authPassword    = "password"
	authOIDC        = "oidc"
	authOIDCKey     = "oidc_private_key_jwt"

	noAWS = "AWS IAM logins are not built in; on MSK use SCRAM or mTLS"
)

// readAuthType gives "" if the type is wrong or not known, and then no other key is judged by it.
func readAuthType(r *reader) string {
	required := r.flag("authRequired", true)
	if strings.EqualFold(r.text("authType", ""), "awsiam") {
		r.fail("authType", "awsiam is not supported: %s", noAWS)
		return ""
	}
	authType := r.choice("authType", "", authNone, authCertificate, authMTLS, authPassword, authOIDC, authOIDCKey)
	hasOldKey := r.text("authRequired", "") != ""
	switch {
	case r.given("authType"):
		if hasOldKey && authType != "" && authType != authCertificate && required == (authType == authNone) {
			r.fail("authRequired", "contradicts authType; remove it")
		}
		return authType
	case !r.given("authRequired"):
		r.require("give none, certificate, mtls, password, oidc or oidc_private_key_jwt", "authType")
		return ""
	case !hasOldKey:
		return ""
	case !required:
		return authNone
	case r.given("saslPassword"):
		return authPassword
	}
	return authMTLS
}

// readLogin gives nil if authType uses no SASL.
func readLogin(r *reader, authType string) sasl.Mechanism {
	password, oidc := readPassword(r, authType), readOIDC(r, authType)
	switch authType {
	case authPassword:
		return password
	case authOIDC, authOIDCKey:
		return oidc
	}
	return nil
}

// belongTo ties keys to the authTypes that use them: those need the required ones, and others take none.
func belongTo(r *reader, authType string, uses bool, required, optional []string) {
	switch {
	case uses:
		r.require("authType "+authType+" needs it", required...)
	case authType != "":
		r.unused("with authType "+authType+"; remove it or change authType", append(required, optional...)...)
	}
}

func readPassword(r *reader, authType string) sasl.Mechanism {
	belongTo(r, authType, authType == authPassword, []string{"saslUsername", "saslPassword"}, []string{"saslMechanism"})
	username, password := r.secret("saslUsername"), r.secret("saslPassword")
	scramAuth := func(context.Context) (scram.Auth, error) {
		user, userErr := username()
		pass, passErr := password()
		return scram.Auth{User: strings.TrimSpace(user), Pass: pass}, errors.Join(userErr, passErr)
	}
	// PLAINTEXT is what Dapr's documentation calls PLAIN.
	switch r.choice("saslMechanism", "PLAIN", "PLAIN", "PLAINTEXT", "SHA-256", "SHA-512", "SCRAM-SHA-256", "SCRAM-SHA-512") {
	case "SHA-256", "SCRAM-SHA-256":
		return scram.Sha256(scramAuth)
	case "SHA-512", "SCRAM-SHA-512":
		return scram.Sha512(scramAuth)
	}
	return plain.Plain(func(ctx context.Context) (plain.Auth, error) {
		auth, err := scramAuth(ctx)
		return plain.Auth{User: auth.User, Pass: auth.Pass}, err
	})
}
