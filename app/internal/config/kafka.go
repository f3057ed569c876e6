package config

import (
	"slices"
	"strings"

	"sluice/components/kafkaconf"
)

// checkKafkaMetadata has the kafka-txn components judge their own keys.
func (c *Component) checkKafkaMetadata(mistakes *Mistakes) {
	if !slices.Contains(kafkaTxnTypes, c.Type) || within(c.origin.unknown, "spec.metadata") {
		return
	}
	items := c.resource.Spec.Metadata
	values := map[string]string{}
	var unresolved []string
	for _, item := range items {
		// A missing pod name is no mistake yet: the folder may be meant for another machine.
		value, err := expandTemplates(metadataText(item.Value), c.appID)
		switch {
		case item.Name == "":
		case err != nil || item.isReference() || item.File != nil || item.Value.get("envRef") != nil || item.Value.get("secretKeyRef") != nil:
			unresolved = append(unresolved, item.Name)
		default:
			values[item.Name] = value
		}
	}
	for _, m := range kafkaconf.Check(c.Type, values, unresolved) {
		place := Mistake{File: c.origin.file, Line: c.origin.line("spec.metadata"), Setting: join("spec.metadata", printable(m.Key))}
		if i := slices.IndexFunc(items, func(item metadataItem) bool { return strings.EqualFold(item.Name, m.Key) }); i >= 0 {
			place = c.place(i)
		}
		place.Problem = m.Problem
		*mistakes = append(*mistakes, place)
	}
}
