package kafkaconf

import (
	"context"
	"crypto/rand"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	tokenTimeout      = 30 * time.Second
	assertionLifetime = time.Minute
)

var errBadAssertionKey = errors.New("must be the unencrypted PEM RSA private key of oidcClientAssertionCert")

// oidcLogin gets tokens by the client credentials grant. The client proves itself with a secret,
// or with an assertion that it signs (RFC 7523).
type oidcLogin struct {
	endpoint, clientID        string
	scopes                    []string
	extensions                map[string]string
	trust                     tlsSettings
	credential                secret // the client secret, or the key that signs assertions
	cert                      secret // nil with a client secret
	resource, audience, keyID string

	last atomic.Pointer[grant]
}

type grant struct {
	credential string
	token      *oauth2.Token
}

func readOIDC(r *reader, authType string) sasl.Mechanism {
	belongTo(r, authType, authType == authOIDC || authType == authOIDCKey,
		[]string{"oidcTokenEndpoint", "oidcClientID"}, []string{"oidcScopes", "oidcExtensions"})
	belongTo(r, authType, authType == authOIDC, []string{"oidcClientSecret"}, nil)
	belongTo(r, authType, authType == authOIDCKey,
		[]string{"oidcClientAssertionCert", "oidcClientAssertionKey"}, []string{"oidcResource", "oidcAudience", "oidcKid"})
	o := &oidcLogin{
		endpoint:   r.text("oidcTokenEndpoint", ""),
		clientID:   r.text("oidcClientID", ""),
		scopes:     r.list("oidcScopes", "openid"),
		credential: r.secret("oidcClientSecret"),
		cert:       r.secret("oidcClientAssertionCert"),
		resource:   r.text("oidcResource", ""),
		audience:   r.text("oidcAudience", ""),
		keyID:      r.text("oidcKid", ""),
		trust:      tlsSettings{ca: r.secret("caCert"), skipVerify: r.flag("skipVerify", false)},
	}
	if u, err := url.Parse(o.endpoint); o.endpoint != "" && (err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http")) {
		r.fail("oidcTokenEndpoint", "must be an http or https URL")
	}
	if json.Unmarshal([]byte(r.text("oidcExtensions", "{}")), &o.extensions) != nil {
		r.fail("oidcExtensions", "must be a JSON object of strings")
	}
	if key := r.secret("oidcClientAssertionKey"); key != nil && o.cert != nil {
		o.credential = key
		if pem, err := key(); err == nil {
			if _, err := o.assertion(pem); err != nil {
				r.fail("oidcClientAssertionKey", "%v", errBadAssertionKey)
			}
		}
	}
	return oauth.Oauth(o.auth)
}

// auth reuses a token until it is about to expire or the credential has changed.
func (o *oidcLogin) auth(ctx context.Context) (oauth.Auth, error) {
	credential, err := o.credential()
	if err != nil {
		return oauth.Auth{}, err
	}
	last := o.last.Load()
	if last == nil || last.credential != credential || !last.token.Valid() || last.token.Expiry.IsZero() {
		token, err := o.fetch(ctx, credential)
		if err != nil {
			return oauth.Auth{}, fmt.Errorf("get a token from oidcTokenEndpoint: %w", err)
		}
		last = &grant{credential, token}
		o.last.Store(last)
	}
	return oauth.Auth{Token: last.token.AccessToken, Extensions: o.extensions}, nil
}

func (o *oidcLogin) fetch(ctx context.Context, credential string) (*oauth2.Token, error) {
	config := clientcredentials.Config{TokenURL: o.endpoint, ClientID: o.clientID, Scopes: o.scopes}
	if o.cert == nil {
		config.ClientSecret = credential
	} else {
		assertion, err := o.assertion(credential)
		if err != nil {
			return nil, err
		}
		config.AuthStyle = oauth2.AuthStyleInParams
		config.EndpointParams = url.Values{
			"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
			"client_assertion":      {assertion},
		}
		for name, value := range map[string]string{"audience": o.audience, "resource": o.resource} {
			if value != "" {
				config.EndpointParams.Set(name, value)
			}
		}
	}
	client, err := o.httpClient()
	if err != nil {
		return nil, err
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	// The reply's body is left out, as a server may echo the request in it.
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = fmt.Errorf("it answered %s %s", reply.Response.Status, reply.ErrorCode)
		if status := reply.Response.StatusCode; status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
			err = &credentialError{fmt.Errorf("%w; check the URL, oidcClientID, oidcScopes and the client's secret or key", err)}
		}
	}
	return token, err
}

// httpClient trusts caCert as well as the system's roots: the endpoint is often public while the brokers are not.
func (o *oidcLogin) httpClient() (*http.Client, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if err := o.trust.addRoots(roots); err != nil {
		return nil, err
	}
	return &http.Client{Timeout: tokenTimeout, Transport: &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, InsecureSkipVerify: o.trust.skipVerify},
	}}, nil
}

func (o *oidcLogin) assertion(key string) (string, error) {
	cert, err := o.cert()
	if err != nil {
		return "", err
	}
	badKey := &credentialError{fmt.Errorf("oidcClientAssertionKey %w", errBadAssertionKey)}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return "", badKey
	}
	now := time.Now()
	claims := jwt.MapClaims{
		"iss": o.clientID, "sub": o.clientID, "aud": o.endpoint, "jti": rand.Text(),
		"iat": now.Unix(), "nbf": now.Unix(), "exp": now.Add(assertionLifetime).Unix(),
	}
	if o.audience != "" {
		claims["aud"] = o.audience
	}
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, claims)
	thumbprint := sha1.Sum(pair.Certificate[0]) // RFC 7515 defines x5t as SHA-1
	token.Header["x5t"] = base64.RawURLEncoding.EncodeToString(thumbprint[:])
	if o.keyID != "" {
		token.Header["kid"] = o.keyID
	}
	signed, err := token.SignedString(pair.PrivateKey)
	if err != nil {
		return "", badKey
	}
	return signed, nil
}
