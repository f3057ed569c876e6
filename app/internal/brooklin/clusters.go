package brooklin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/app/internal/javaclient"
)

// This file decides which brokers a datastream may reach. Those that a caller chose never get the
// operator's login, nor the records that were read with it, unless the operator has listed them.

// connection gives a client's metadata. Its own properties outrank the address, as in Brooklin.
func connection(client section, address Address) (map[string]string, error) {
	properties := section{}
	maps.Copy(properties, client)
	properties[serversKey] = cmp.Or(client[serversKey], address.Brokers)
	if address.Secure && client[protocolKey] == "" {
		properties[protocolKey] = "SSL"
	}
	return javaclient.Metadata(properties)
}

func (c *Connector) requireListed(brokers []string, why string) error {
	for _, broker := range brokers {
		if !slices.Contains(c.listed, broker) {
			return Invalid("broker %s is not white-listed%s; add it to %swhiteListedClusters", broker, why, c.key)
		}
	}
	return nil
}

// SourceConnection gives the metadata of the Component that reads a datastream's source, if that is allowed.
func (s *Settings) SourceConnection(d *Datastream) (map[string]string, error) {
	c, err := s.Connector(d.Connector)
	if err != nil {
		return nil, err
	}
	address, err := parseSource(d.Source.ConnectionString)
	if err != nil {
		return nil, err
	}
	metadata, err := connection(c.consumer, address)
	if err != nil {
		return nil, fmt.Errorf("%sconsumer.%w", c.key, err)
	}
	switch brokers := strings.Split(address.Brokers, ","); {
	case len(c.listed) > 0:
		err = c.requireListed(brokers, "")
	case javaclient.HasLogin(metadata) && c.consumer[serversKey] == "":
		err = c.requireListed(brokers, ", and would get the consumer's login")
	}
	return metadata, err
}

// destinationConnection is SourceConnection for the other side.
func (s *Settings) destinationConnection(d *Datastream, c *Connector, address Address, source map[string]string) (map[string]string, error) {
	transport, err := s.transport(d.Transport)
	if err != nil {
		return nil, err
	}
	var chosen []string
	if transport[serversKey] == "" {
		if chosen, err = parseBrokers(cmp.Or(d.Metadata[brokersKey], address.Brokers)); err != nil {
			return nil, Invalid("destination.connectionString: %v", err)
		}
		address.Brokers = strings.Join(chosen, ",")
	}
	metadata, err := connection(transport, address)
	switch {
	case err != nil:
		err = fmt.Errorf("%stransportProvider.%s.%w", serverPrefix, d.Transport, err)
	case javaclient.HasLogin(metadata):
		err = c.requireListed(chosen, ", and would get the transport provider's login")
	case javaclient.HasLogin(source):
		err = c.requireListed(chosen, ", and would get records that were read with the consumer's login")
	}
	return metadata, err
}
