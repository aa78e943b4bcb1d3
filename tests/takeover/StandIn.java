import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.Consumer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.state.Stores;

/**
 * Runs the queries of queries.sql as ksqlDB does: each a Kafka Streams application, at least once,
 * with ksqlDB's names for its group and its topics.
 *
 * <p>It takes the broker, the prefix of the input topics and a folder for state. It obeys the lines
 * "start SERVICE" and "stop SERVICE", repeats each once it is done, and exits when they end. The
 * service's id is also the prefix of its sinks.
 */
public final class StandIn {
  private static final ObjectMapper MAPPER = new ObjectMapper();
  private static final Serde<String> KEY = Serdes.String();
  private static final Serde<JsonNode> VALUE =
      Serdes.serdeFrom(
          (topic, value) -> value == null ? null : value.toString().getBytes(StandardCharsets.UTF_8),
          (topic, bytes) -> bytes == null ? null : parse(bytes));

  private final String broker;
  private final String inputs;
  private final String state;

  private StandIn(String[] arguments) {
    broker = arguments[0];
    inputs = arguments[1];
    state = arguments[2];
  }

  public static void main(String[] arguments) throws IOException {
    StandIn standIn = new StandIn(arguments);
    Map<String, List<KafkaStreams>> services = new HashMap<>();
    CloseOptions leave =
        CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP);
    BufferedReader commands =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = commands.readLine(); line != null; line = commands.readLine()) {
      String[] words = line.split(" ");
      if (words[0].equals("start")) {
        services.put(words[1], standIn.start(words[1]));
      } else {
        services.remove(words[1]).forEach(query -> query.close(leave));
      }
      System.out.println(line);
    }
    Runtime.getRuntime().halt(0);
  }

  private List<KafkaStreams> start(String service) {
    return List.of(
        run(service, "CSAS_LARGE_ORDERS_3", builder -> largeOrders(builder, service)),
        run(service, "CTAS_BALANCES_5", builder -> balances(builder, service)),
        run(service, "CSAS_SHIPPED_7", builder -> shipped(builder, service)));
  }

  private void largeOrders(StreamsBuilder builder, String sinks) {
    read(builder, "orders")
        .filter((id, order) -> order.get("amount").asLong() >= 50)
        .mapValues(order -> row().<JsonNode>set("AMOUNT", order.get("amount")))
        .to(sinks + "LARGE_ORDERS", Produced.with(KEY, VALUE));
  }

  private void balances(StreamsBuilder builder, String sinks) {
    read(builder, "payments")
        .groupBy(
            (id, payment) -> payment.get("account").asText(),
            Grouped.with("Aggregate-GroupBy", KEY, VALUE))
        .aggregate(
            StandIn::row,
            (account, payment, totals) ->
                row()
                    .put("PAYMENTS", totals.path("PAYMENTS").asLong() + 1)
                    .put("TOTAL", totals.path("TOTAL").asLong() + payment.get("amount").asLong()),
            Materialized.<String, JsonNode>as(
                    Stores.persistentTimestampedKeyValueStore("Aggregate-Aggregate-Materialize"))
                .withKeySerde(KEY)
                .withValueSerde(VALUE))
        .toStream()
        .to(sinks + "BALANCES", Produced.with(KEY, VALUE));
  }

  private void shipped(StreamsBuilder builder, String sinks) {
    read(builder, "orders")
        .join(
            read(builder, "shipments"),
            (order, shipment) ->
                row()
                    .<ObjectNode>set("AMOUNT", order.get("amount"))
                    .<JsonNode>set("PARCEL", shipment.get("parcel")),
            JoinWindows.ofTimeDifferenceAndGrace(Duration.ofMinutes(10), Duration.ofHours(1)),
            StreamJoined.with(KEY, VALUE, VALUE))
        .to(sinks + "SHIPPED", Produced.with(KEY, VALUE));
  }

  private KStream<String, JsonNode> read(StreamsBuilder builder, String topic) {
    return builder.stream(inputs + topic, Consumed.with(KEY, VALUE));
  }

  private KafkaStreams run(String service, String query, Consumer<StreamsBuilder> topology) {
    Properties settings = new Properties();
    settings.put("application.id", "_confluent-ksql-" + service + "query_" + query);
    settings.put("bootstrap.servers", broker);
    settings.put("state.dir", state);
    settings.put("commit.interval.ms", 500);
    settings.put("enable.metrics.push", false);
    StreamsBuilder builder = new StreamsBuilder();
    topology.accept(builder);
    KafkaStreams streams = new KafkaStreams(builder.build(), settings);
    streams.setUncaughtExceptionHandler(
        error -> {
          error.printStackTrace();
          System.exit(1);
          return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
        });
    streams.start();
    return streams;
  }

  private static ObjectNode row() {
    return MAPPER.createObjectNode();
  }

  private static JsonNode parse(byte[] bytes) {
    try {
      return MAPPER.readTree(bytes);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
