package config

// RabbitMQSink publishes to a stream.
type RabbitMQSink struct {
	Stream string `key:"stream" doc:"The stream."`
}

func (*RabbitMQSink) uses() []use           { return nil }
func (*RabbitMQSink) guarantee(bool) string { return AtLeastOnce }
