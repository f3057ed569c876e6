package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const replicaSet = "sluice"

// MongoDBOptions describe a deployment. The zero value is one standalone server.
type MongoDBOptions struct {
	Members int      // of a replica set, whose first is the primary at the start
	Args    []string // added to each mongod's
}

// MongoDB is a standalone server or a replica set.
type MongoDB struct {
	Nodes []*Process // empty if another program started the server

	addresses []string
	query     string
	dir       *Dir
}

func installMongoDB(ctx context.Context) (mongod string, err error) {
	dir, err := Cached("mongodb-"+condaMongoDB, func(dir string) error {
		if !onPath("micromamba") {
			return errors.New("install micromamba")
		}
		return Run(ctx, Command{Path: "micromamba", Args: []string{"create", "-q", "-y", "-p", dir, "-c", "conda-forge", "mongodb=" + condaMongoDB}})
	})
	return filepath.Join(dir, "bin", "mongod"), err
}

// StartMongoDB returns once the deployment takes writes.
func StartMongoDB(ctx context.Context, options MongoDBOptions) (_ *MongoDB, err error) {
	mongod, err := installMongoDB(ctx)
	if err != nil {
		return nil, err
	}
	m := &MongoDB{}
	if m.dir, err = NewDir("mongodb"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			m.Stop()
		}
	}()
	for range max(options.Members, 1) {
		if err := m.startNode(mongod, options); err != nil {
			return nil, err
		}
	}
	for _, node := range m.Nodes {
		if err := node.WaitForLog(ctx, "Waiting for connections"); err != nil {
			return nil, err
		}
	}
	if options.Members > 0 {
		if err := m.initiate(ctx); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *MongoDB) startNode(mongod string, options MongoDBOptions) error {
	data, port := filepath.Join(m.dir.Path, fmt.Sprint("mongodb-", len(m.Nodes)+1)), FreePort()
	if err := os.Mkdir(data, 0o700); err != nil {
		return err
	}
	args := []string{
		"--dbpath", data, "--bind_ip", "127.0.0.1", "--port", strconv.Itoa(port), "--nounixsocket", "--wiredTigerCacheSizeGB", "1",
		"--setParameter", "diagnosticDataCollectionEnabled=false", "--slowms", "10000",
	}
	if options.Members > 0 {
		args = append(args, "--replSet", replicaSet, "--oplogSize", "200")
	}
	node, err := StartProcess(Command{Path: mongod, Args: append(args, options.Args...), LogFile: data + ".log"})
	if err == nil {
		m.Nodes, m.addresses = append(m.Nodes, node), append(m.addresses, loopback(port))
	}
	return err
}

func (m *MongoDB) initiate(ctx context.Context) error {
	client, err := mongo.Connect(options.Client().SetHosts(m.addresses[:1]).SetDirect(true))
	if err != nil {
		return err
	}
	defer func() { _ = client.Disconnect(ctx) }()
	var members []bson.M
	for i, address := range m.addresses {
		members = append(members, bson.M{"_id": i, "host": address})
	}
	config := bson.M{"_id": replicaSet, "members": members, "settings": bson.M{"electionTimeoutMillis": 2000, "heartbeatIntervalMillis": 200}}
	if err := client.Database("admin").RunCommand(ctx, bson.M{"replSetInitiate": config}).Err(); err != nil {
		return err
	}
	m.query = "?replicaSet=" + replicaSet
	return m.Nodes[0].WaitForLog(ctx, "Transition to primary complete")
}

// Addr is the host and port of the first node.
func (m *MongoDB) Addr() string { return m.addresses[0] }

// URI is the connection string.
func (m *MongoDB) URI() string { return "mongodb://" + strings.Join(m.addresses, ",") + "/" + m.query }

// Env returns the variable that makes SharedMongoDB use this standalone server in another program.
func (m *MongoDB) Env() []string { return []string{envMongoDB + "=" + m.Addr()} }

// Database gives a new database, which is dropped when the test ends.
func (m *MongoDB) Database(t testing.TB) *mongo.Database {
	t.Helper()
	client, err := mongo.Connect(options.Client().ApplyURI(m.URI()))
	if err != nil {
		t.Fatal(err)
	}
	database := client.Database(Name(t))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = database.Drop(ctx) // the test may have stopped its server
		_ = client.Disconnect(ctx)
	})
	return database
}

// Stop kills the nodes and deletes their data.
func (m *MongoDB) Stop() {
	for _, node := range m.Nodes {
		node.Kill()
	}
	if m.dir != nil {
		m.dir.Remove()
	}
}
