// Package mongodb writes records as documents, with the official driver.
package mongodb

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
)

const (
	selectionTimeout = 10 * time.Second
	// answerTimeout is how long a silent server is awaited, beyond the time that a write may take.
	answerTimeout = 20 * time.Second
	closeTimeout  = time.Second
)

// Client makes the sinks of one pipeline. It connects when the first one is made.
type Client struct {
	settings *config.MongoDB
	pipeline string
	loadTLS  func(context.Context) (*tls.Config, error)
	sinks    sync.WaitGroup

	mu      sync.Mutex
	current *connection
}

// New takes a name that no other pipeline with the same database has. loadTLS may give nil.
func New(settings *config.MongoDB, pipeline string, loadTLS func(context.Context) (*tls.Config, error)) *Client {
	return &Client{settings: settings, pipeline: pipeline, loadTLS: loadTLS}
}

// Check tells whether the server answers, and lets the user into the database.
func (c *Client) Check(ctx context.Context) error {
	conn, err := c.acquire(ctx)
	if err != nil {
		return err
	}
	defer c.release(ctx, conn)
	_, err = conn.describe(ctx, leaseCollection)
	return explain(err)
}

// Close waits until the sinks, whose contexts must have ended, have given up their leases.
func (c *Client) Close() { c.sinks.Wait() }

// connection is a pool that the lanes share.
type connection struct {
	database     *mongo.Database
	givenConcern *writeconcern.WriteConcern // by the connection string, or nil
	patience     time.Duration
	users        int
}

func (c *Client) acquire(ctx context.Context) (_ *connection, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		if c.current, err = c.connect(ctx); err != nil {
			return nil, explain(err)
		}
	}
	c.current.users++
	return c.current, nil
}

// release gives later sinks a new pool, so that one made after a failure reads the secrets anew.
func (c *Client) release(ctx context.Context, conn *connection) {
	c.mu.Lock()
	if c.current == conn {
		c.current = nil
	}
	conn.users--
	unused := conn.users == 0
	c.mu.Unlock()
	if unused {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		_ = conn.database.Client().Disconnect(ctx) // it closes the sockets in any case
	}
}

func (c *Client) connect(ctx context.Context) (*connection, error) {
	uri, err := c.uri(ctx)
	if err != nil {
		return nil, err
	}
	settings := options.Client().SetAppName("sluice").SetServerSelectionTimeout(selectionTimeout).ApplyURI(uri)
	if err := settings.Validate(); err != nil {
		return nil, blameURI(uri, err)
	}
	settings.Timeout = nil // it would give commands a second maxTimeMS
	if own, err := c.loadTLS(ctx); err != nil {
		return nil, pipeline.Stop(err)
	} else if own != nil {
		settings.SetTLSConfig(own)
	}
	if !settings.WriteConcern.Acknowledged() {
		return nil, pipeline.Stop(errors.New(config.Unacknowledged))
	}
	client, err := mongo.Connect(settings)
	if err != nil {
		return nil, blameURI(uri, err)
	}
	return &connection{database: client.Database(c.settings.Database), givenConcern: settings.WriteConcern, patience: 2*c.settings.WriteTimeout + answerTimeout}, nil
}

var userInfo = regexp.MustCompile(`://([^/]*@)?`)

// uri puts the login into the connection string, where the driver's rules for authSource apply to it.
func (c *Client) uri(ctx context.Context) (string, error) {
	uri, uriErr := c.settings.URI.Reveal(ctx)
	username, usernameErr := c.settings.Username.Reveal(ctx)
	password, passwordErr := c.settings.Password.Reveal(ctx)
	uri = strings.TrimSpace(uri)
	if at := userInfo.FindStringIndex(uri); at != nil && c.settings.Username.IsSet() {
		login := url.User(username)
		if c.settings.Password.IsSet() {
			login = url.UserPassword(username, password)
		}
		uri = uri[:at[0]] + "://" + login.String() + "@" + uri[at[1]:]
	}
	return uri, errors.Join(uriErr, usernameErr, passwordErr)
}

// blameURI relies on the driver, whose errors quote no secret from a connection string. For that it
// also hides whether a lookup in DNS failed.
func blameURI(uri string, err error) error {
	if strings.HasPrefix(uri, connstring.SchemeMongoDBSRV) && errors.Is(err, connstring.ErrInvalidConnString) {
		return errors.New("uri is not valid, or DNS gives no SRV records for its host")
	}
	return pipeline.Stop(fmt.Errorf("%w; write uri as mongodb://host:port/?option=value, and give the login as username and password, which need no percent-encoding", err))
}

var errSilent = errors.New("the server does not answer")

// bound is a timeout without a deadline, which the driver would pass on as a second maxTimeMS.
func (c *connection) bound(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(c.patience, func() { cancel(errSilent) })
	return ctx, func() { timer.Stop(); cancel(nil) }
}

// run sends a command to the primary.
func (c *connection) run(ctx context.Context, command any) (bson.Raw, error) {
	return c.runIn(ctx, c.database, command)
}

func (c *connection) runIn(ctx context.Context, database *mongo.Database, command any) (bson.Raw, error) {
	ctx, done := c.bound(ctx)
	defer done()
	reply, err := database.RunCommand(ctx, command).Raw()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}
