package com.startapp.data;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** A sink that writes nowhere, under the name of the one that sluice replaces, to show how Connect's API treats a sink. */
public class MongoSinkConnector extends SinkConnector {
  private Map<String, String> settings;

  @Override public String version() { return "1"; }
  @Override public void start(Map<String, String> given) { settings = given; }
  @Override public void stop() {}
  @Override public Class<? extends Task> taskClass() { return Writer.class; }
  @Override public List<Map<String, String>> taskConfigs(int most) { return List.of(settings); }
  @Override public ConfigDef config() {
    return new ConfigDef().define("db.collections", ConfigDef.Type.LIST, ConfigDef.Importance.HIGH, "The collections.");
  }

  public static class Writer extends SinkTask {
    @Override public String version() { return "1"; }
    @Override public void start(Map<String, String> settings) {}
    @Override public void put(Collection<SinkRecord> records) {}
    @Override public void stop() {}
  }
}
