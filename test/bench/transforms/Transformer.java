import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.transforms.ReplaceField;

/**
 * Copies a topic exactly once through Kafka Connect's JsonConverter and ReplaceField, a thread for each core.
 * It stays up between jobs, which keeps its compiled code.
 * usage: Transformer BROKERS PORT PARTITIONS; then POST /start/FROM/TO and /stop.
 */
public class Transformer {
    static volatile boolean running;

    public static void main(String[] args) throws Exception {
        int partitions = Integer.parseInt(args[2]), threads = Math.min(partitions, Runtime.getRuntime().availableProcessors());
        var tasks = new ArrayList<Thread>();
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[1])), 0);
        server.createContext("/", exchange -> {
            String[] path = exchange.getRequestURI().getPath().split("/");
            running = path[1].equals("start");
            for (int i = 0; running && i < threads; i++) {
                var share = new ArrayList<TopicPartition>();
                for (int p = i; p < partitions; p += threads) share.add(new TopicPartition(path[2], p));
                tasks.add(new Thread(() -> copy(args[0], share, path[3])));
                tasks.get(i).start();
            }
            try {
                while (!running && !tasks.isEmpty()) tasks.remove(0).join();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
            exchange.sendResponseHeaders(204, -1);
            exchange.close();
        });
        server.start();
    }

    static void copy(String brokers, List<TopicPartition> share, String to) {
        var converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", "false"), false);
        var replace = new ReplaceField.Value<SourceRecord>();
        replace.configure(Map.of("renames", "customer:buyer", "include", "n,customer,cents,token,primaryKey"));
        try (var consumer = new KafkaConsumer<>(Map.<String, Object>of(
                "bootstrap.servers", brokers, "group.id", to, "enable.auto.commit", false, "auto.offset.reset", "earliest",
                "isolation.level", "read_committed", "max.poll.records", 4000, "max.partition.fetch.bytes", 4 << 20,
                "receive.buffer.bytes", -1), new ByteArrayDeserializer(), new ByteArrayDeserializer());
             var producer = new KafkaProducer<>(Map.<String, Object>of(
                "bootstrap.servers", brokers, "transactional.id", to + "-" + share.get(0).partition(), "batch.size", 1_000_000,
                "linger.ms", 20, "buffer.memory", 128 << 20, "send.buffer.bytes", -1), new ByteArraySerializer(), new ByteArraySerializer())) {
            consumer.assign(share);
            producer.initTransactions();
            var offsets = new HashMap<TopicPartition, OffsetAndMetadata>();
            for (long began = 0; running; ) {
                ConsumerRecords<byte[], byte[]> records = consumer.poll(Duration.ofMillis(5));
                if (offsets.isEmpty() && !records.isEmpty()) {
                    producer.beginTransaction();
                    began = System.nanoTime();
                }
                for (var r : records) {
                    Object value = keyToField(converter.toConnectData(to, r.key()).value(), converter.toConnectData(to, r.value()).value());
                    value = replace.apply(new SourceRecord(null, null, to, r.partition(), null, value)).value();
                    producer.send(new ProducerRecord<>(to, r.partition(), r.timestamp(), r.key(), converter.fromConnectData(to, null, value), r.headers()));
                }
                if (!records.isEmpty()) offsets.putAll(records.nextOffsets());
                if (!offsets.isEmpty() && System.nanoTime() - began > 200_000_000) {
                    producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
                    producer.commitTransaction();
                    offsets.clear();
                }
            }
        }
    }

    /** Connect has no such transform, so this does the least that one could. */
    @SuppressWarnings("unchecked")
    static Object keyToField(Object key, Object value) {
        var parts = (Map<String, Object>) key;
        ((Map<String, Object>) value).put("primaryKey", parts.get("id") + "_" + parts.get("timestamp"));
        return value;
    }
}
