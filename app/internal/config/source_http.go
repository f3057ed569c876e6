package config

// HTTP takes CloudEvents on sluice's listener.
type HTTP struct {
	Path string `key:"path" default:"/events" doc:"The path that takes events."`
}

func (*HTTP) uses() []use { return nil }
