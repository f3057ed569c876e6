package config

// MongoDB writes documents.
type MongoDB struct {
	URI Secret `key:"uri" is:"required" doc:"The connection string."`
}

func (*MongoDB) uses() []use           { return nil }
func (*MongoDB) guarantee(bool) string { return AtLeastOnce }
