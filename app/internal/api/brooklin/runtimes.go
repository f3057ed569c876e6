package brooklin

import (
	"sync"

	"sluice/app/internal/assemble"
	"sluice/app/internal/brooklin"
	"sluice/app/internal/config"
	"sluice/app/internal/dapr"
	"sluice/app/internal/supervisor"
	"sluice/components/kafkaconf"
)

// runtimes has one embedded runtime for each destination cluster in use. A sidecar cannot be given Components.
type runtimes struct {
	mu     sync.Mutex
	byText map[string]*sharedRuntime // by the YAML of its Components
}

type sharedRuntime struct {
	dapr.Runtime
	text  string
	users int
}

// withSource is a runtime that also knows a datastream's source Component, which no runtime has to load.
type withSource struct {
	dapr.Runtime
	source string
}

func (r withSource) ComponentType(name string) string {
	if name == r.source {
		return kafkaconf.PubSubType
	}
	return r.Runtime.ComponentType(name)
}

// runtimeOf counts on the catalog to start one pipeline before it defines the next.
func (all *runtimes) runtimeOf(t *brooklin.Translation, resources *config.Resources, env assemble.Env) dapr.Runtime {
	text := t.DestinationText()
	if text == "" {
		return withSource{env.Runtime, t.Source.Name}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, r := range all.byText {
		all.closeIfUnused(r) // Its pipeline could not be built.
	}
	if all.byText == nil {
		all.byText = map[string]*sharedRuntime{}
	}
	if all.byText[text] == nil {
		all.byText[text] = &sharedRuntime{Runtime: dapr.NewEmbedded(resources, env.AppID, env.Log), text: text}
	}
	return withSource{all.byText[text], t.Source.Name}
}

func (all *runtimes) closeIfUnused(r *sharedRuntime) {
	if r.users == 0 {
		delete(all.byText, r.text)
		r.Close()
	}
}

func (all *runtimes) watch(p *supervisor.Pipeline) (stop func()) {
	runtime, _ := p.Env.Runtime.(withSource)
	r, isShared := runtime.Runtime.(*sharedRuntime)
	if !isShared {
		return func() {}
	}
	count := func(more int) {
		all.mu.Lock()
		defer all.mu.Unlock()
		r.users += more
		all.closeIfUnused(r)
	}
	count(1)
	return func() { count(-1) }
}
