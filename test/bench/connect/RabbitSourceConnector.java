package com.github.maksimgr;

import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigDef.Importance;
import org.apache.kafka.common.config.ConfigDef.Type;

/** StreamSource under the name, the required keys and the offsets of the connector that sluice replaces. */
public class RabbitSourceConnector extends peer.StreamSource {
  @Override public ConfigDef config() {
    return new ConfigDef()
        .define("kafka.topic", Type.STRING, Importance.HIGH, "The topic.")
        .define("rabbitmq.queue", Type.LIST, Importance.HIGH, "The stream.")
        .define("rabbitmq.username", Type.STRING, Importance.HIGH, "The user.")
        .define("rabbitmq.password", Type.PASSWORD, Importance.HIGH, "The password.")
        .define("rabbitmq.port", Type.INT, 5552, ConfigDef.Range.between(1, 65535), Importance.HIGH, "The port.");
  }
}
