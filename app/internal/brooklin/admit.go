package brooklin

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"sluice/app/internal/draft"
)

const maxNameBytes = 200

// Prepare checks what can be known of a datastream by itself, and normalises it.
func (s *Settings) Prepare(d *Datastream) error {
	d.Name, d.Transport = strings.TrimSpace(d.Name), cmp.Or(d.Transport, s.defaultTransport)
	for _, name := range []string{d.Name, cmp.Or(d.Prefix(), d.Name)} {
		if strings.Trim(name, ".") == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || !unicode.IsPrint(r) }) {
			return Invalid("give a name, and any %s, of 1 to %d bytes, without a slash or a control character", prefixKey, maxNameBytes)
		}
	}
	if strings.TrimSpace(d.Metadata[ownerKey]) == "" {
		return Invalid("metadata.%s is missing; say whose datastream it is", ownerKey)
	}
	if _, err := startsAtEnd(d.Metadata[resetKey]); err != nil {
		return Invalid("%s %v", resetKey, err)
	}
	if _, err := s.transport(d.Transport); err != nil {
		return err
	}
	if _, err := s.SourceConnection(d); err != nil {
		return err
	}
	source, err := parseSource(d.Source.ConnectionString)
	d.Source.ConnectionString = source.String()
	return err
}

// Admission is a prepared datastream that is to be created.
type Admission struct {
	Stream Datastream
	// Cluster and Ends are the source's.
	Cluster string
	Ends    map[string]int64
	Now     time.Time
	// FolderBrokers gives those of the Component that Settings.PubSub names.
	FolderBrokers func() (string, error)
}

// Admit gives the group that a datastream makes or joins, with it as the last. groups are by prefix.
func (s *Settings) Admit(a Admission, groups map[string]Group) (Group, error) {
	d := a.Stream
	d.Metadata, d.Status = maps.Clone(d.Metadata), Initializing
	if _, given := d.Metadata[tasksKey]; given {
		return Group{}, Invalid("metadata.%s is the server's to set; leave it out", tasksKey)
	}
	c, err := s.Connector(d.Connector)
	if err != nil {
		return Group{}, err
	}
	d.Destination.Key, d.Destination.Payload = cmp.Or(d.Destination.Key, c.serDes.Key), cmp.Or(d.Destination.Payload, c.serDes.Payload)
	d.Metadata[createdKey] = cmp.Or(d.Metadata[createdKey], strconv.FormatInt(a.Now.UnixMilli(), 10))
	d.Metadata[prefixKey] = cmp.Or(d.Prefix(), d.Name)
	if d.Destination.ConnectionString != "" {
		d.Metadata[userManagedKey] = "true"
	}
	for _, prefix := range slices.Sorted(maps.Keys(groups)) {
		if d.duplicates(groups[prefix].Lead()) {
			return join(groups[prefix].Clone(), d)
		}
	}
	if g, exists := groups[d.Prefix()]; exists {
		return join(g.Clone(), d)
	}
	g := Group{Streams: []Datastream{d}, Cluster: a.Cluster, Ends: a.Ends}
	if err := s.chooseDestination(&g, a); err != nil {
		return Group{}, err
	}
	d.Metadata[groupKey] = cmp.Or(d.Metadata[groupKey], s.makeGroupID(c, g.Lead()))
	d.Metadata[PipelineKey] = cmp.Or(d.Metadata[PipelineKey], draft.PipelineName(d.Prefix()))
	return g, s.checkBeside(g, groups)
}

// duplicates reports whether the datastream asks for what the other already does.
func (d *Datastream) duplicates(other *Datastream) bool {
	return d.Destination.ConnectionString == "" && d.reusable() && other.reusable() && d.readsAs(other) && d.Destination.SerDes == other.Destination.SerDes
}

func (d *Datastream) readsAs(other *Datastream) bool {
	return d.Connector == other.Connector && d.Transport == other.Transport && d.Source.ConnectionString == other.Source.ConnectionString
}

func join(g Group, d Datastream) (Group, error) {
	lead := g.Lead()
	if !d.readsAs(lead) || cmp.Or(d.Destination.ConnectionString, lead.Destination.ConnectionString) != lead.Destination.ConnectionString {
		return Group{}, Invalid("datastream %s has the task prefix %q, and another source or destination; set %s to another", lead.Name, lead.Prefix(), prefixKey)
	}
	if id := d.Metadata[groupKey]; id != "" && id != lead.Metadata[groupKey] {
		return Group{}, Invalid("it would share the tasks of datastream %s, which has another %s; leave it out, or set %s to false", lead.Name, groupKey, reuseKey)
	}
	d.Destination = lead.Destination
	for _, key := range []string{prefixKey, groupKey, brokersKey, PipelineKey, pausedKey} {
		if delete(d.Metadata, key); lead.Metadata[key] != "" {
			d.Metadata[key] = lead.Metadata[key]
		}
	}
	g.Streams = append(g.Streams, d)
	return g, nil
}

func (s *Settings) chooseDestination(g *Group, a Admission) error {
	d := g.Lead()
	transport, err := s.transport(d.Transport)
	if err != nil {
		return err
	}
	if servers := transport[serversKey]; servers != "" {
		d.Metadata[brokersKey] = servers
	}
	if d.Destination.Partitions <= 0 {
		d.Destination.Partitions = d.Source.Partitions
	}
	made := "kafka:///" + draft.PipelineName(d.Name) + a.Now.Format("_20060102150405")
	address, err := ParseAddress(cmp.Or(d.Destination.ConnectionString, made))
	if err != nil {
		return Invalid("destination.connectionString: %v", err)
	}
	if address.Brokers != "" {
		return nil
	}
	if address.Brokers = d.Metadata[brokersKey]; address.Brokers == "" {
		g.OnFolder = true
		if address.Brokers, err = a.FolderBrokers(); err != nil {
			return Invalid("the destination has no cluster (%v); name its brokers, or set the transport provider's %s", err, serversKey)
		}
	}
	d.Destination.ConnectionString = address.String()
	return nil
}

func (s *Settings) makeGroupID(c *Connector, d *Datastream) string {
	if c.hashesGroups {
		return fmt.Sprintf("%s.%x", s.Cluster, md5.Sum([]byte(d.Prefix())))
	}
	return d.Source.ConnectionString + "-to-" + d.Destination.ConnectionString
}

// GroupID is the consumer group that a Group reads in.
func (s *Settings) GroupID(g Group) string {
	if c, err := s.Connector(g.Lead().Connector); err == nil && c.consumer[groupKey] != "" {
		return c.consumer[groupKey]
	}
	return g.Lead().Metadata[groupKey]
}

func (s *Settings) checkBeside(g Group, groups map[string]Group) error {
	for prefix, other := range groups {
		switch d, its := g.Lead(), other.Lead(); {
		case prefix == d.Prefix():
		case its.Connector == d.Connector && its.Destination.ConnectionString == d.Destination.ConnectionString:
			return Invalid("the destination is in use by datastream %s; choose another", its.Name)
		case other.Cluster == g.Cluster && s.GroupID(other) == s.GroupID(g):
			return Invalid("datastream %s reads in consumer group %q on the same cluster, and sluice needs one for each; set another %s, and no consumer.%[3]s", its.Name, s.GroupID(g), groupKey)
		}
	}
	return nil
}

// Update replaces the source and metadata of all datastreams of a group with prepared ones, by name.
// cluster and partitions describe their source.
func (s *Settings) Update(g *Group, sent map[string]Datastream, cluster string, partitions int, groups map[string]Group) error {
	if !slices.Equal(slices.Sorted(maps.Keys(sent)), slices.Sorted(slices.Values(g.Names()))) {
		return Invalid("an update must hold the datastreams of one group, and all of them: %s", strings.Join(g.Names(), ", "))
	}
	topic := g.Lead().Topic()
	for i, old := range g.Streams {
		d := sent[old.Name]
		d.Metadata = maps.Clone(d.Metadata)
		if err := d.succeed(old, partitions); err != nil {
			return err
		}
		if g.Streams[i] = d; d.Source != g.Lead().Source {
			return Invalid("the datastreams of a group must have the same source")
		}
	}
	if cluster != g.Cluster || topic != g.Lead().Topic() {
		g.Cluster, g.Ends = cluster, nil
	}
	return s.checkBeside(*g, groups)
}

func (d *Datastream) succeed(old Datastream, partitions int) error {
	changed := map[string]bool{
		"connectorName": d.Connector != old.Connector, "transportProviderName": d.Transport != old.Transport,
		"destination": d.Destination != old.Destination, "Status": d.Status != old.Status,
	}
	// Brooklin's command line sends only the metadata that was typed.
	for _, key := range []string{prefixKey, groupKey, brokersKey, PipelineKey, tasksKey, createdKey, userManagedKey} {
		value, given := d.Metadata[key]
		if changed["metadata."+key] = given && value != old.Metadata[key]; old.Metadata[key] != "" {
			d.Metadata[key] = old.Metadata[key]
		}
	}
	for _, member := range slices.Sorted(maps.Keys(changed)) {
		if changed[member] {
			return Invalid("an update cannot change %s of datastream %s; send it as it is stored, or delete the datastream and create it anew", member, d.Name)
		}
	}
	// The topic may have grown since the datastream was stored.
	if d.Source.Partitions == old.Source.Partitions {
		d.Source.Partitions = partitions
	}
	if d.Source.ConnectionString == old.Source.ConnectionString && d.Metadata[startKey] == old.Metadata[startKey] && d.Source.Partitions == partitions {
		return d.PausePartitions(nil, true, partitions)
	}
	return d.Fit(partitions)
}
