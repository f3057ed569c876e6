package config

import (
	"errors"
	"slices"
	"strings"
)

// This file checks the names by which resources refer to Components.

// Names lists the Components in scope of one category, such as pubsub.
func (r *Resources) Names(category string) (names []string) {
	for _, c := range r.Components {
		if strings.HasPrefix(c.Type, category+".") {
			names = append(names, c.Name)
		}
	}
	return names
}

// holdsComponents is false for a folder whose Components are resources of a Kubernetes cluster.
func (r *Resources) holdsComponents() bool {
	return slices.ContainsFunc(slices.Concat(r.Components, r.elsewhere), func(c *Component) bool {
		return strings.HasPrefix(c.Type, "pubsub.") || strings.HasPrefix(c.Type, "state.")
	})
}

// checkUses checks a Pipeline against the folder's Components, and gives its guarantee if that is settled.
func (r *Resources) checkUses(p *Pipeline, mistakes *Mistakes) (guarantee string) {
	if !r.holdsComponents() {
		return ""
	}
	s := section{p.origin, "spec", mistakes}
	settled := len(p.parts()) == 2
	for _, u := range p.uses() {
		c := r.Component(u.name)
		if c == nil {
			r.explainAbsence(s, u.key+".component", u.name, u.category)
		}
		settled = settled && c != nil && !within(c.origin.unknown, "spec.type")
	}
	if !settled {
		return ""
	}
	transactional, err := p.Plan(func(name string) string { return r.Component(name).Type })
	if refusals, ok := errors.AsType[Mistakes](err); ok {
		*mistakes = append(*mistakes, refusals...)
	}
	return p.GuaranteeIf(transactional)
}

func (r *Resources) explainAbsence(s section, key, name, category string) {
	quoted := s.quote(key, name)
	i := slices.IndexFunc(r.elsewhere, func(c *Component) bool { return c.Name == name })
	switch names := r.Names(category); {
	case i >= 0 && !r.elsewhere[i].inScope():
		c := r.elsewhere[i]
		s.fail(key, "the scopes of Component %s (%s:%d) leave out the app id %q; add it to scopes, or run with --app-id %s",
			quoted, c.origin.file, c.origin.line("scopes"), c.appID, c.resource.Scopes[0])
	case i >= 0:
		s.fail(key, "the metadata.namespace of Component %s (%s) differs from the environment variable NAMESPACE; change either",
			quoted, r.elsewhere[i].origin.namePlace())
	case r.incomplete:
	case len(names) == 0:
		s.fail(key, "%s names no Component; add a %s.* Component to the folder", quoted, category)
	default:
		s.fail(key, "%s names no Component; %s", quoted, choose(name, names))
	}
}

// secretStoreOf gives the store of a Pipeline's secretKeyRefs, or "".
func (r *Resources) secretStoreOf(doc document) string {
	named, stores := strings.TrimSpace(doc.root.get("auth").get("secretStore").scalar()), r.Names("secretstores")
	switch {
	case named != "":
		return named
	case len(stores) == 1:
		return stores[0]
	case onKubernetes():
		return kubernetesStore
	}
	return ""
}

func (r *Resources) checkSecretStore(s section, name string) {
	const key = "auth.secretStore"
	switch c := r.Component(name); {
	case name == "" || name == kubernetesStore:
	case c != nil && !strings.HasPrefix(c.Type, "secretstores."):
		s.fail(key, "%q is a %s; name a secretstores.* Component", name, c.Type)
	case c == nil && r.holdsComponents() && !onKubernetes():
		r.explainAbsence(s, key, name, "secretstores")
	}
}

func (r *Resources) checkComponentSecrets(c *Component, mistakes *Mistakes) {
	s := section{c.origin, "", mistakes}
	r.checkSecretStore(s, c.SecretStore)
	for i, item := range c.resource.Spec.Metadata {
		if item.Secret != nil && c.SecretStore == "" && s.known("auth.secretStore") {
			s.fail(index("spec.metadata", i)+".secretKeyRef", "daprd has no default secret store outside Kubernetes; name one with auth: {secretStore: NAME} beside spec")
		}
	}
}

// checkOwnGroup keeps one pipeline from standing by for ever for another, as if that were its replica.
func (p *Pipeline) checkOwnGroup(pipelineByGroup map[string]string, mistakes *Mistakes) {
	const key = "source.rabbitmq.consumerName"
	s, source := section{p.origin, "spec", mistakes}, p.Source.RabbitMQ
	if source == nil || source.ConsumerName == "" || !s.known(key) {
		return
	}
	if other, taken := pipelineByGroup[source.ConsumerName]; taken {
		s.fail(key, "is also that of pipeline %s, and only one of them would read a stream that both name; choose another, or leave it out", other)
	}
	pipelineByGroup[source.ConsumerName] = p.Name
}

// checkOwnPath keeps one pipeline from taking the events of another.
func (p *Pipeline) checkOwnPath(pipelineByPath map[string]string, mistakes *Mistakes) {
	const key = "source.http.path"
	s, source := section{p.origin, "spec", mistakes}, p.Source.HTTP
	if source == nil || !s.known(key) {
		return
	}
	if other, taken := pipelineByPath[source.Path]; taken {
		s.fail(key, "is also that of pipeline %s; choose another", other)
	}
	pipelineByPath[source.Path] = p.Name
}
