import com.fasterxml.jackson.databind.*;
import com.fasterxml.jackson.databind.node.*;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.header.*;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** Runs Kafka Connect's own converter and transforms: a trial on each line in, its results on each line out. */
public class Oracle {
    static final ObjectMapper JSON = new ObjectMapper();
    static final SimpleHeaderConverter HEADERS = new SimpleHeaderConverter();

    record Step(Transformation<SinkRecord> transform, Predicate<SinkRecord> predicate, boolean negate) {}

    public static void main(String[] args) throws Exception {
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(new BufferedOutputStream(System.out), false, StandardCharsets.UTF_8);
        for (String line; (line = in.readLine()) != null; ) {
            JsonNode trial = JSON.readTree(line);
            var converter = new JsonConverter();
            converter.configure(Map.of("schemas.enable", trial.get("Schemas").asText(), "replace.null.with.default", "false"), false);
            var steps = new ArrayList<Step>();
            for (JsonNode step : trial.get("Connect")) {
                steps.add(new Step(make("", step), step.has("predicate") ? make("predicates.", step.get("predicate")) : null, step.has("negate")));
            }
            ArrayNode results = JSON.createArrayNode();
            for (JsonNode message : trial.get("Messages")) {
                try {
                    results.add(run(converter, steps, message));
                } catch (RuntimeException e) {
                    results.addObject().put("Error", e + " " + e.getCause());
                }
            }
            out.println(results);
        }
        out.flush();
    }

    @SuppressWarnings("unchecked")
    static <T> T make(String prefix, JsonNode settings) throws Exception {
        var type = Class.forName("org.apache.kafka.connect.transforms." + prefix + settings.get("type").asText());
        var made = (org.apache.kafka.common.Configurable) type.getConstructor().newInstance();
        var options = new HashMap<String, String>();
        settings.properties().forEach(e -> options.put(e.getKey(), e.getValue().asText()));
        made.configure(options);
        return (T) made;
    }

    static ObjectNode run(JsonConverter converter, List<Step> steps, JsonNode in) {
        String topic = in.get("Topic").asText();
        SchemaAndValue key = converter.toConnectData(topic, bytes(in.get("Key")));
        SchemaAndValue value = converter.toConnectData(topic, bytes(in.get("Value")));
        var headers = new ConnectHeaders();
        for (JsonNode header : in.get("Headers")) headers.addString(header.get(0).asText(), header.get(1).textValue());
        long time = in.get("Time").asLong();
        var record = new SinkRecord(topic, in.get("Partition").asInt(), key.schema(), key.value(), value.schema(), value.value(),
            in.get("Offset").asLong(), time < 0 ? null : time, TimestampType.CREATE_TIME, headers);
        ObjectNode out = JSON.createObjectNode();
        for (Step step : steps) {
            if (step.predicate == null || step.predicate.test(record) != step.negate) record = step.transform.apply(record);
            if (record == null) return out.put("Discarded", true);
        }
        out.put("Topic", record.topic());
        out.put("Key", text(converter.fromConnectData(topic, record.keySchema(), record.key())));
        out.put("Value", text(converter.fromConnectData(topic, record.valueSchema(), record.value())));
        ArrayNode written = out.putArray("Headers");
        for (Header h : record.headers()) written.addArray().add(h.key()).add(text(HEADERS.fromConnectHeader(topic, h.key(), h.schema(), h.value())));
        return out;
    }

    static byte[] bytes(JsonNode text) {
        return text.isNull() ? null : text.asText().getBytes(StandardCharsets.UTF_8);
    }

    static String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, StandardCharsets.UTF_8);
    }
}
