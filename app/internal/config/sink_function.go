package config

// Function calls a function for each record.
type Function struct {
	URL string `key:"url" doc:"Where to POST each event."`
}

func (*Function) uses() []use           { return nil }
func (*Function) guarantee(bool) string { return AtLeastOnce }
