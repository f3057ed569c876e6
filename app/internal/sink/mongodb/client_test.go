package mongodb

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/test/certs"
	"sluice/test/stack"
)

const password = "hunter2 @:/?#%+&$é"

func TestLoginAndTLS(t *testing.T) {
	t.Parallel()
	identity, file := certs.New(certs.Options{Name: "mongod"}), filepath.Join(t.TempDir(), "server.pem")
	require.NoError(t, os.WriteFile(file, []byte(identity.CertPEM()+identity.KeyPEM()), 0o600))
	server := startServer(t, stack.MongoDBOptions{Args: []string{
		"--auth", "--tlsMode", "requireTLS", "--tlsCertificateKeyFile", file, "--tlsCAFile", file, "--tlsAllowConnectionsWithoutCertificates",
	}})
	createUser := func(as *options.Credential, name string, role any) {
		settings := options.Client().ApplyURI(server.URI()).SetTLSConfig(identity.Trust())
		settings.Auth = as
		admin := must(mongo.Connect(settings))
		defer func() { _ = admin.Disconnect(t.Context()) }()
		require.NoError(t, admin.Database("admin").RunCommand(t.Context(),
			bson.D{{Key: "createUser", Value: name}, {Key: "pwd", Value: password}, {Key: "roles", Value: bson.A{role}}}).Err())
	}
	createUser(nil, "root", "root") // A new server lets its own host make the first.
	createUser(&options.Credential{Username: "root", Password: password}, "bridge", bson.M{"role": "readWrite", "db": "shop"})
	login := func(query string, change func(*fixture)) *fixture {
		f := &fixture{t: t, tls: identity.Trust(), MongoDB: config.MongoDB{
			URI: config.Literal(server.URI() + query), Username: config.Literal("bridge"), Password: config.Literal(password),
			Database: "shop", Collection: "orders", Keys: []string{"id"}, CreateIndex: true, BatchSize: 10, WriteTimeout: time.Minute,
		}}
		change(f)
		return f
	}
	for _, f := range []*fixture{
		login("?authMechanism=SCRAM-SHA-256&timeoutMS=60000\n", func(*fixture) {}),
		login("?tls=true&w=1&journal=true&tlsCAFile="+file, func(f *fixture) { f.tls = nil }),
	} {
		require.NoError(t, f.client().Check(t.Context()))
		require.Empty(t, f.write(records(`{"id":1}`)))
	}

	for cause, f := range map[string]*fixture{
		"login was refused": login("", func(f *fixture) { f.Password = config.Literal("hunter2") }),
		"role readWrite":    login("", func(f *fixture) { f.Database = "other" }),
		"give username":     login("", func(f *fixture) { f.Username = config.Secret{} }),
	} {
		_, _, opening := f.open("lane")
		for _, err := range []error{opening, f.client().Check(t.Context())} {
			require.ErrorContains(t, err, cause)
			require.True(t, pipeline.IsStop(err), err)
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
	stranger := certs.New(certs.Options{Name: "mongod"}).Trust()
	require.ErrorContains(t, login("?serverSelectionTimeoutMS=2000", func(f *fixture) { f.tls = stranger }).client().Check(t.Context()), "certificate")
}

func TestNoErrorQuotesTheURI(t *testing.T) {
	for uri, cause := range map[string]string{
		"mongodb://me:hunter2":                             "error parsing uri",
		"mongodb://me:hun@ter2@127.0.0.1":                  "error parsing uri",
		"mongodb://me:%hunter2@127.0.0.1":                  "error parsing uri",
		"mongodb://127.0.0.1/?maxPoolSize=hunter2":         "invalid option",
		"mongodb://127.0.0.1/?tls=true&tlsCAFile=/hunter2": "TLS CA file",
		"mongodb://me:hunter2@127.0.0.1/?w=0":              "w=0",
	} {
		f := &fixture{MongoDB: config.MongoDB{URI: config.Literal(uri)}}
		_, err := f.client().acquire(t.Context())
		require.ErrorContains(t, err, cause, uri)
		require.True(t, pipeline.IsStop(err), err)
		require.NotRegexp(t, "hun|ter2", err.Error())
	}
}
