package brooklin

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/components/kafkaconf"
)

// Address is a connection string, taken apart.
type Address struct {
	Secure bool
	// Brokers are as they were written. A destination's may be empty, or ZooKeeper's.
	Brokers string
	Topic   string
}

// ParseAddress does not judge the brokers. No error quotes the text, in which people put passwords.
func ParseAddress(text string) (Address, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	slash := strings.LastIndexByte(rest, '/')
	if scheme != "kafka" && scheme != "kafkassl" || slash < 0 {
		return Address{}, errors.New("write it as kafka://host:port/topic, or with kafkassl:// for TLS")
	}
	a := Address{scheme == "kafkassl", strings.TrimSpace(rest[:slash]), strings.TrimSpace(rest[slash+1:])}
	if !kafkaconf.ValidTopic(a.Topic) {
		return Address{}, errors.New("it must end in one topic, and " + kafkaconf.TopicRule)
	}
	return a, nil
}

func (a Address) String() string {
	if a.Secure {
		return "kafkassl://" + a.Brokers + "/" + a.Topic
	}
	return "kafka://" + a.Brokers + "/" + a.Topic
}

var brokerText = regexp.MustCompile(`^\s*([\w.-]+|\[[0-9A-Fa-f:.]+\])\s*:\s*(\d+)\s*$`)

// parseBrokers sorts by host and then by port, as Brooklin does. Group ids depend on that.
func parseBrokers(list string) ([]string, error) {
	type broker struct {
		host string
		port uint64
	}
	var brokers []broker
	for i, text := range strings.Split(strings.TrimRight(list, ", \t"), ",") {
		var b broker
		if match := brokerText.FindStringSubmatch(text); match != nil {
			if port, err := strconv.ParseUint(match[2], 10, 16); err == nil {
				b = broker{match[1], port}
			}
		}
		if b.port == 0 {
			return nil, fmt.Errorf("broker %d must be host:port, with a port from 1 to 65535", i+1)
		}
		brokers = append(brokers, b)
	}
	slices.SortFunc(brokers, func(a, b broker) int { return cmp.Or(cmp.Compare(a.host, b.host), cmp.Compare(a.port, b.port)) })
	texts := make([]string, len(brokers))
	for i, b := range brokers {
		texts[i] = fmt.Sprintf("%s:%d", b.host, b.port)
	}
	return texts, nil
}

// parseSource gives an address with its brokers in order.
func parseSource(text string) (Address, error) {
	a, err := ParseAddress(text)
	var brokers []string
	if err == nil {
		brokers, err = parseBrokers(a.Brokers)
	}
	if err != nil {
		return a, Invalid("source.connectionString: %v", err)
	}
	a.Brokers = strings.Join(brokers, ",")
	return a, nil
}
