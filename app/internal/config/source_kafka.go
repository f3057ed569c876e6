package config

// Kafka reads topics.
type Kafka struct {
	Component   string   `key:"component" is:"required" doc:"The Kafka pubsub Component whose brokers, credentials and schema registry are used."`
	Topics      []string `key:"topics" doc:"The topics to read."`
	KeyFormat   *Format  `key:"keyFormat" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"How transforms and MongoDB read a key."`
	ValueFormat *Format  `key:"valueFormat" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"How transforms and MongoDB read a value; by default as JSON."`
}

func (k *Kafka) uses() []use {
	return []use{{key: "source.kafka", name: k.Component, category: "pubsub", borrowed: true}}
}
