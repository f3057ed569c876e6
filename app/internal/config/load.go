package config

import (
	"context"
	"fmt"
	"slices"
	"sluice/components/suggest"
	"strings"
)

// Resources is what one app sees of its resources folders.
type Resources struct {
	Components []*Component // those in scope
	Outlines   []Outline    // one for each Pipeline

	elsewhere []*Component // those out of scope
	pipelines []document
	// incomplete is set if a file could not be understood, so that an absent name proves nothing.
	incomplete bool
}

// Outline is what is known of a Pipeline before its references are resolved.
type Outline struct {
	Name string
	// Guarantee is empty if it depends on a reference, or on
	// Components that are not in the folder.
	Guarantee string
}

// Load reads and validates resources folders, without connecting or resolving any reference. err is Mistakes.
func Load(dirs []string, appID string) (*Resources, error) {
	var mistakes Mistakes
	r := &Resources{}
	for _, dir := range dirs {
		docs, complete := readFolder(dir, &mistakes)
		r.incomplete = r.incomplete || !complete
		for _, doc := range docs {
			r.add(doc, appID, &mistakes)
		}
	}
	r.checkComponents(r.Components, &mistakes)
	r.checkPipelines(&mistakes)
	// Components alone serve pipelines that are made over REST.
	if len(r.pipelines) == 0 && len(r.Names("state")) == 0 && !r.incomplete {
		mistakes.add(strings.Join(dirs, ", "), 0, "", "there is no Pipeline for this app; add a .yaml file with apiVersion: sluice/v1 and kind: Pipeline, "+
			"in the folder itself and with no metadata.namespace other than NAMESPACE")
	}
	return r.unless(mistakes)
}

// Parse reads resources that a program has written. Its Pipelines may also use the Components of
// beside, which may be nil, and its paths are relative to the working directory. err is Mistakes.
func Parse(name, text, appID string, beside *Resources) (*Resources, error) {
	var mistakes Mistakes
	r := &Resources{}
	for _, p := range splitDocuments(text) {
		if root, _ := parseDocument(name, p, &mistakes); root != nil {
			r.add(document{file: name, dir: ".", root: root}, appID, &mistakes)
		}
	}
	own := r.Components
	if beside != nil {
		r.Components = slices.Concat(own, beside.Components)
	}
	r.checkComponents(own, &mistakes)
	r.checkPipelines(&mistakes)
	return r.unless(mistakes)
}

func (r *Resources) unless(mistakes Mistakes) (*Resources, error) {
	if err := mistakes.err(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Resources) checkComponents(components []*Component, mistakes *Mistakes) {
	for _, c := range components {
		c.checkKafkaMetadata(mistakes)
		r.checkComponentSecrets(c, mistakes)
	}
}

func (r *Resources) checkPipelines(mistakes *Mistakes) {
	places, groups, paths := map[string]string{}, map[string]string{}, map[string]string{}
	var earlier []*Pipeline
	for _, doc := range r.pipelines {
		p, guarantee := r.decodePipeline(doc, mistakes, nil)
		s := section{p.origin, "metadata", mistakes}
		if first, twice := places[p.Name]; twice {
			s.fail("name", "the Pipeline at %s has this name too; rename one", first)
		}
		places[p.Name] = p.origin.namePlace()
		p.checkOwnGroup(groups, mistakes)
		p.checkOwnPath(paths, mistakes)
		r.checkKafkaTopics(p, mistakes)
		r.checkOwnKafkaGroup(p, earlier, mistakes)
		earlier = append(earlier, p)
		r.Outlines = append(r.Outlines, Outline{p.Name, guarantee})
	}
}

func (o origin) namePlace() string { return fmt.Sprintf("%s:%d", o.file, o.line("metadata.name")) }

var ourKinds = []string{"Component", "Pipeline"}

// add files a document by its kind. Like daprd, it skips the kinds of other programs.
func (r *Resources) add(doc document, appID string, mistakes *Mistakes) {
	kind := doc.root.get("kind")
	name := strings.TrimSpace(kind.scalar())
	switch {
	case suggest.Meant(name, ourKinds) == "Component":
		r.addComponent(decodeComponent(doc, appID, mistakes), mistakes)
	case suggest.Meant(name, ourKinds) == "Pipeline" || strings.HasPrefix(doc.root.get("apiVersion").scalar(), "sluice/"):
		if inNamespace(doc.root.get("metadata").get("namespace").scalar()) {
			r.pipelines = append(r.pipelines, doc)
		}
	case name == "":
		r.incomplete = true
		mistakes.add(doc.file, doc.root.line, "kind", "is missing; add kind: Component or kind: Pipeline, or move a file that is no resource out of the folder")
	}
}

// addComponent follows daprd, for which a name is taken even to a later Component that is out of scope.
func (r *Resources) addComponent(c *Component, mistakes *Mistakes) {
	r.incomplete = r.incomplete || c.Name == ""
	here := inNamespace(c.resource.Metadata.Namespace)
	switch first := r.Component(c.Name); {
	case here && first != nil:
		section{c.origin, "metadata", mistakes}.fail("name", "the Component at %s has this name too; rename one", first.origin.namePlace())
	case here && c.inScope():
		r.Components = append(r.Components, c)
	default:
		r.elsewhere = append(r.elsewhere, c)
	}
}

// Component gives the Component of that name, or nil.
func (r *Resources) Component(name string) *Component {
	if i := slices.IndexFunc(r.Components, func(c *Component) bool { return c.Name == name }); i >= 0 {
		return r.Components[i]
	}
	return nil
}

// Pipelines resolves the references of each Pipeline and validates what they give. err is Mistakes.
func (r *Resources) Pipelines(ctx context.Context, secrets SecretStores) ([]*Pipeline, error) {
	var mistakes Mistakes
	pipelines := make([]*Pipeline, len(r.pipelines))
	for i, doc := range r.pipelines {
		pipelines[i], _ = r.decodePipeline(doc, &mistakes, &lookups{ctx, secrets})
	}
	if err := mistakes.err(); err != nil {
		return nil, err
	}
	return pipelines, nil
}

// lookups is what resolving references takes.
type lookups struct {
	ctx     context.Context
	secrets SecretStores
}

// decodePipeline leaves references unresolved if l is nil.
func (r *Resources) decodePipeline(doc document, mistakes *Mistakes, l *lookups) (p *Pipeline, guarantee string) {
	d := newDecoder(doc, mistakes)
	store := r.secretStoreOf(doc)
	d.resolve = func(path string, ref reference) (string, Secret, bool) {
		if ref.Secret != nil && store == "" && !r.incomplete {
			d.failAnyway(path, "it is not clear which secret store to read; name it with auth: {secretStore: NAME} beside spec")
		}
		if l == nil {
			return "", Secret{}, false
		}
		return d.lookUp(l.ctx, path, l.secrets, store, ref)
	}
	var resource pipelineResource
	d.decode(doc.root, &resource)
	r.checkSecretStore(d.section, resource.Auth.SecretStore)
	resource.Spec.origin, resource.Spec.Digest = d.origin, doc.digest()
	return &resource.Spec, r.checkUses(&resource.Spec, mistakes)
}
