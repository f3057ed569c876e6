package peer;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.io.JsonStringEncoder;
import com.rabbitmq.stream.Message;
import com.rabbitmq.stream.MessageHandler.Context;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.Base64;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.header.Headers;

/** Makes the Kafka value and headers of one stream's messages. Without a name, that is the bare body. */
record Format(String name, String stream) {
  private static final JsonFactory JSON = new JsonFactory();
  private static final String TYPE = "com.rabbitmq.stream.message";

  byte[] value(Context at, Message message) {
    byte[] body = message.getBodyAsBinary();
    if (!"cloudevents".equals(name)) return body;
    String contentType = contentTypeOf(message), opening = "\"data\":\"", closing = "\"}";
    if (contentType.equals("application/json")) {
      validate(body);
      opening = "\"data\":";
      closing = "}";
    } else if (contentType.startsWith("text/")) {
      body = JsonStringEncoder.getInstance().quoteAsUTF8(new String(body, UTF_8));
    } else {
      opening = "\"data_base64\":\"";
      body = Base64.getEncoder().encode(body);
    }
    byte[] head = ("{\"specversion\":\"1.0\",\"source\":\"rabbitmq-stream://local/%2F/" + stream + "\",\"type\":\"" + TYPE
        + "\",\"datacontenttype\":\"" + contentType + "\",\"id\":\"" + at.offset()
        + "\",\"time\":\"" + Instant.ofEpochMilli(at.timestamp()) + "\"," + opening).getBytes(UTF_8);
    return ByteBuffer.allocate(head.length + body.length + closing.length()).put(head).put(body).put(closing.getBytes(UTF_8)).array();
  }

  private static String contentTypeOf(Message message) {
    String given = message.getProperties() == null ? null : message.getProperties().getContentType();
    return given == null ? "application/json" : given;
  }

  private static void validate(byte[] body) {
    try (JsonParser parser = JSON.createParser(body)) {
      parser.nextToken();
      parser.skipChildren();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  Headers headers(Context at, Message message) {
    Headers headers = new ConnectHeaders();
    if (name == null) return headers;
    String contentType = contentTypeOf(message);
    switch (name) {
      case "raw" -> add(headers, "content-type", contentType);
      case "cloudevents-binary" -> add(headers, "content-type", contentType, "ce_specversion", "1.0", "ce_type", TYPE,
          "ce_source", "rabbitmq-stream://local/%2F/" + stream, "ce_id", at.offset(), "ce_time", Instant.ofEpochMilli(at.timestamp()));
      case "rebus" -> add(headers, "rbs2-content-type", contentType, "rbs2-msg-type", TYPE, "rbs2-msg-id", at.offset(),
          "rbs2-senttime", Instant.ofEpochMilli(at.timestamp()), "rbs2-intent", "pub", "rbs2-corr-id", at.offset(), "rbs2-corr-seq", "0");
      default -> {}
    }
    if (message.getApplicationProperties() != null) message.getApplicationProperties().forEach((key, value) -> add(headers, key, value));
    return headers;
  }

  private static void add(Headers headers, Object... pairs) {
    for (int i = 0; i < pairs.length; i += 2) headers.addBytes((String) pairs[i], pairs[i + 1].toString().getBytes(UTF_8));
  }
}
