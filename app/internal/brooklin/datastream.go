// Package brooklin holds the rules of Brooklin's datastreams, and translates them into Pipelines.
package brooklin

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Datastream copies one Kafka topic. Its JSON is Brooklin's.
type Datastream struct {
	Name        string            `json:"name"`
	Connector   string            `json:"connectorName"`
	Transport   string            `json:"transportProviderName"`
	Source      Source            `json:"source"`
	Destination Destination       `json:"destination"`
	Status      Status            `json:"Status"`
	Metadata    map[string]string `json:"metadata"`
}

// Source is the topic that is read.
type Source struct {
	ConnectionString string `json:"connectionString"`
	Partitions       int    `json:"partitions,omitempty"`
}

// Destination is the topic that is written. Its SerDes are notes for those who read it.
type Destination struct {
	ConnectionString string `json:"connectionString"`
	Partitions       int    `json:"partitions,omitempty"`
	SerDes
}

// SerDes name how a destination is encoded.
type SerDes struct {
	Key      string `json:"keySerDe,omitempty"`
	Payload  string `json:"payloadSerDe,omitempty"`
	Envelope string `json:"envelopeSerDe,omitempty"`
}

// Status is what has been asked of a datastream.
type Status string

// The statuses.
const (
	Initializing Status = "INITIALIZING"
	Ready        Status = "READY"
	Paused       Status = "PAUSED"
	Stopped      Status = "STOPPED"
)

// The keys of a datastream's metadata.
const (
	// PipelineKey is sluice's own.
	PipelineKey = "sluice.pipeline"

	ownerKey       = "owner"
	groupKey       = "group.id"
	tasksKey       = "numTasks"
	prefixKey      = "system.taskPrefix"
	createdKey     = "system.creation.ms"
	reuseKey       = "system.reuseExistingDestination"
	userManagedKey = "system.IsUserManagedDestination"
	brokersKey     = "system.destination.KafkaBrokers"
	startKey       = "system.start.position"
	resetKey       = "system.auto.offset.reset"
	pausedKey      = "system.pausedSourcePartitions"
)

// Refusal is the caller's mistake.
type Refusal struct {
	Reason string
	// WrongState says that the request could succeed at another time.
	WrongState bool
}

func (r *Refusal) Error() string { return r.Reason }

// Invalid makes a Refusal.
func Invalid(format string, args ...any) error { return &Refusal{Reason: fmt.Sprintf(format, args...)} }

// WrongState makes a Refusal.
func WrongState(format string, args ...any) error {
	return &Refusal{Reason: fmt.Sprintf(format, args...), WrongState: true}
}

// Prefix names the datastream's Group.
func (d *Datastream) Prefix() string { return d.Metadata[prefixKey] }

// Topic is that of the source, which Prepare has judged.
func (d *Datastream) Topic() string {
	source, _ := ParseAddress(d.Source.ConnectionString)
	return source.Topic
}

// PartitionName is what a Pipeline, and Java, call a partition of the source.
func (d *Datastream) PartitionName(number int) string { return d.Topic() + "-" + strconv.Itoa(number) }

func (d *Datastream) reusable() bool {
	text, given := d.Metadata[reuseKey]
	return !given || strings.EqualFold(strings.TrimSpace(text), "true")
}

// Fit checks a datastream against its topic's partition count, and fills that in.
func (d *Datastream) Fit(partitions int) error {
	if d.Source.Partitions != 0 && d.Source.Partitions != partitions {
		return Invalid("source.partitions is %d, and topic %s has %d; correct it or leave it out", d.Source.Partitions, d.Topic(), partitions)
	}
	d.Source.Partitions = partitions
	start, err := d.startPosition()
	if err != nil {
		return err
	}
	for number := range partitions {
		if _, given := start[number]; start != nil && (!given || len(start) != partitions) {
			return Invalid("%s must give an offset for each of the partitions 0 to %d, and for no other", startKey, partitions-1)
		}
	}
	return d.PausePartitions(nil, true, partitions)
}

// startPosition is nil if there is none.
func (d *Datastream) startPosition() (offsets map[int]int64, _ error) {
	text := strings.TrimSpace(d.Metadata[startKey])
	if text == "" {
		return nil, nil
	}
	var numbers map[int]json.Number
	err := json.Unmarshal([]byte(text), &numbers)
	offsets = map[int]int64{}
	for partition, number := range numbers {
		if err == nil {
			offsets[partition], err = number.Int64()
		}
	}
	if err != nil {
		return nil, Invalid(`%s must be JSON such as {"0":40,"1":7}`, startKey)
	}
	return offsets, nil
}

// paused gives the entries of pausedKey that concern the source topic.
func (d *Datastream) paused() (entries []string, _ error) {
	var byTopic map[string][]any
	if text := strings.TrimSpace(d.Metadata[pausedKey]); text != "" && json.Unmarshal([]byte(text), &byTopic) != nil {
		return nil, Invalid(`%s must be JSON such as {"orders":["0","1"]}`, pausedKey)
	}
	for _, entry := range byTopic[d.Topic()] {
		entries = append(entries, fmt.Sprint(entry))
	}
	return entries, nil
}

// PausePartitions adds to the paused partitions, or takes from them. named has lists with commas, by topic.
// "*" stands for all that the topic has now, and numbers that it lacks are dropped.
func (d *Datastream) PausePartitions(named map[string]string, pause bool, partitions int) error {
	before, err := d.paused()
	if err != nil {
		return err
	}
	for topic := range named {
		if topic != d.Topic() {
			return Invalid("datastream %s does not read topic %.250q; name %s", d.Name, topic, d.Topic())
		}
	}
	was, isNamed := among(before), among(strings.Split(named[d.Topic()], ","))
	var numbers []string
	for number := range partitions {
		if text := strconv.Itoa(number); isNamed(text) && pause || was(text) && !isNamed(text) {
			numbers = append(numbers, text)
		}
	}
	if len(numbers) > 0 {
		text, err := json.Marshal(map[string][]string{d.Topic(): numbers})
		d.Metadata[pausedKey] = string(text)
		return err
	}
	if _, given := d.Metadata[pausedKey]; given {
		d.Metadata[pausedKey] = ""
	}
	return nil
}

func among(entries []string) func(number string) bool {
	set := map[string]bool{}
	for _, entry := range entries {
		set[strings.TrimSpace(entry)] = true
	}
	return func(number string) bool { return set["*"] || set[number] }
}

// Group is the datastreams of one task prefix. They have one source and one destination, and run as one Pipeline.
type Group struct {
	Streams []Datastream `json:"streams"`
	// Cluster is the id of the source's cluster.
	Cluster string `json:"cluster,omitempty"`
	// OnFolder says that the destination is the resources folder's pubsub Component.
	OnFolder bool `json:"onFolder,omitempty"`
	// Ends are the source's end offsets when the group was made, so that "the end" does not move until it runs.
	Ends map[string]int64 `json:"ends,omitempty"`
	// Foreign are the offsets of other programs that the consumer group had at the last start.
	Foreign map[string]int64 `json:"foreign,omitempty"`
}

// Clone can be edited.
func (g Group) Clone() Group {
	g.Streams = slices.Clone(g.Streams)
	for i := range g.Streams {
		g.Streams[i].Metadata = maps.Clone(g.Streams[i].Metadata)
	}
	return g
}

// Lead is the oldest datastream, whose metadata counts.
func (g Group) Lead() *Datastream { return &g.Streams[0] }

// Stream gives nil if the group has none of that name.
func (g Group) Stream(name string) *Datastream {
	if i := slices.IndexFunc(g.Streams, func(d Datastream) bool { return d.Name == name }); i >= 0 {
		return &g.Streams[i]
	}
	return nil
}

// Names are those of the datastreams.
func (g Group) Names() (names []string) {
	for _, d := range g.Streams {
		names = append(names, d.Name)
	}
	return names
}

// Status is Ready if any datastream is, else Paused if any is, else Stopped.
func (g Group) Status() Status {
	for _, status := range []Status{Ready, Paused} {
		if slices.ContainsFunc(g.Streams, func(d Datastream) bool { return d.Status == status }) {
			return status
		}
	}
	return Stopped
}

// PausedPartitions are named as a Pipeline names them.
func (g Group) PausedPartitions() (names []string) {
	numbers, _ := g.Lead().paused() // Fit has judged it.
	for _, number := range numbers {
		names = append(names, g.Lead().Topic()+"-"+number)
	}
	return names
}
