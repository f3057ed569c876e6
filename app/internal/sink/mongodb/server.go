package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// server is what a deployment says of itself.
type server struct {
	Msg            string
	SetName        string `bson:"setName"`
	MaxWireVersion int    `bson:"maxWireVersion"`
}

func (c *connection) hello(ctx context.Context) (about server, err error) {
	reply, err := c.run(ctx, bson.D{{Key: "hello", Value: 1}})
	if err == nil {
		err = bson.Unmarshal(reply, &about)
	}
	return about, err
}

func (s server) isSharded() bool { return s.Msg == "isdbgrid" }

// writeConcern makes writes outlast a crash, where the connection string does not say otherwise.
func (s server) writeConcern(given *writeconcern.WriteConcern) (bson.Raw, error) {
	concern := struct {
		W any   `bson:"w"`
		J *bool `bson:"j,omitempty"`
	}{W: writeconcern.WCMajority}
	if given != nil {
		if concern.J = given.Journal; given.W != nil {
			concern.W = given.W
		}
	}
	// For a majority, mongod leaves the wait for its journal to replication, which a standalone server skips.
	if s.SetName == "" && !s.isSharded() {
		if concern.W == writeconcern.WCMajority {
			concern.W = 1
		}
		if concern.J == nil {
			concern.J = new(true)
		}
	}
	return bson.Marshal(concern)
}
