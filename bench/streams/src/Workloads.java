import static java.time.Duration.ofSeconds;

import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.Joined;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.WindowedSerdes;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.WindowStore;

/** Each workload in the DSL. Only the fields that a result needs are stored or repartitioned. */
final class Workloads {
  private static final Serde<String> TEXT = Serdes.String();
  private static final Serde<Long> NUMBER = Serdes.Long();

  private final StreamsBuilder builder = new StreamsBuilder();
  private final String prefix;

  Workloads(String prefix) {
    this.prefix = prefix;
  }

  Topology build(String workload, Properties settings) {
    switch (workload) {
      case "filter" ->
          write(
              stream("left", Rows.Event.class).filter((key, event) -> event.amount < 1000),
              Rows.Event.class);
      case "project" ->
          write(
              stream("left", Rows.Event.class).mapValues(Rows.Projected::of), Rows.Projected.class);
      case "wide" ->
          write(
              stream("left", Rows.Wide.class)
                  .mapValues(
                      it -> new Rows.Narrow(it.id, it.customer.address.city, it.payment.amount)),
              Rows.Narrow.class);
      case "avro" -> avro();
      case "aggregate", "pull", "recovery" -> totals(amounts());
      case "shuffle" ->
          totals(
              stream("left", Rows.Sale.class).map((key, it) -> KeyValue.pair(it.product, it.amount)));
      case "tumbling", "hot-key" -> timeWindows(10, 10, 20);
      case "retained" -> timeWindows(10, 10, 2000);
      case "hopping" -> timeWindows(60, 10, 70);
      case "session" -> sessions();
      case "stream-table" ->
          write(
              amounts().join(emailTable(), Rows.Joined::new, Joined.with(TEXT, NUMBER, TEXT)),
              Rows.Joined.class);
      case "stream-stream" -> streamStream();
      case "table-table" ->
          write(amountTable().join(emailTable(), Rows.Joined::new).toStream(), Rows.Joined.class);
      case "foreign-key" -> foreignKey();
      case "large-state" -> largeState();
      default -> throw new IllegalArgumentException("no workload " + workload);
    }
    return builder.build(settings);
  }

  private void avro() {
    // A source only reads and a sink only writes, so the other half of each serde is never called.
    Serde<Rows.Event> in =
        Serdes.serdeFrom(Json.of(Rows.Event.class).serializer(), new Avro.Reader());
    Serde<Rows.Projected> out =
        Serdes.serdeFrom(new Avro.Writer(), Json.of(Rows.Projected.class).deserializer());
    KStream<String, Rows.Event> events = builder.stream(topic("left"), Consumed.with(TEXT, in));
    write(events.mapValues(Rows.Projected::of), TEXT, out);
  }

  private void totals(KStream<String, Long> amounts) {
    write(
        group(amounts)
            .aggregate(
                () -> Rows.Totals.NONE, Rows.Totals::add, store(Lookups.STORE, Rows.Totals.STATE))
            .toStream(),
        Rows.Totals.class);
  }

  private void timeWindows(long size, long advance, long retention) {
    write(
        group(amounts())
            .windowedBy(
                TimeWindows.ofSizeAndGrace(ofSeconds(size), ofSeconds(10))
                    .advanceBy(ofSeconds(advance)))
            .aggregate(
                () -> Rows.Totals.NONE,
                Rows.Totals::add,
                Materialized.<String, Rows.Totals, WindowStore<Bytes, byte[]>>with(
                        TEXT, Rows.Totals.STATE)
                    .withRetention(ofSeconds(retention)))
            .toStream(),
        WindowedSerdes.timeWindowedSerdeFrom(String.class, size * 1000),
        Json.of(Rows.Totals.class));
  }

  private void sessions() {
    write(
        group(amounts())
            .windowedBy(SessionWindows.ofInactivityGapAndGrace(ofSeconds(30), ofSeconds(10)))
            .aggregate(
                () -> Rows.Totals.NONE,
                Rows.Totals::add,
                Rows.Totals::merge,
                Materialized.with(TEXT, Rows.Totals.STATE))
            .toStream(),
        WindowedSerdes.sessionWindowedSerdeFrom(String.class),
        Json.of(Rows.Totals.class));
  }

  /** After a pause it can read far ahead on one input, so its grace spans a round's input. */
  private void streamStream() {
    write(
        amounts()
            .join(
                stream("right", Rows.Contact.class).mapValues(it -> it.email),
                Rows.Joined::new,
                JoinWindows.ofTimeDifferenceAndGrace(ofSeconds(10), ofSeconds(170)),
                StreamJoined.with(TEXT, NUMBER, TEXT)),
        Rows.Joined.class);
  }

  private void foreignKey() {
    KTable<String, String> sales =
        table("left", Rows.Sale.class)
            .mapValues(it -> it.product + " " + it.amount, store("sales", TEXT));
    write(
        sales
            .join(
                emailTable(),
                sale -> sale.substring(0, sale.indexOf(' ')),
                (sale, email) ->
                    new Rows.Joined(Long.parseLong(sale.substring(sale.indexOf(' ') + 1)), email))
            .toStream(),
        Rows.Joined.class);
  }

  private void largeState() {
    write(
        stream("left", Rows.Note.class)
            .mapValues(it -> it.note)
            .groupByKey(Grouped.with(TEXT, TEXT))
            .reduce((earlier, later) -> later, Materialized.with(TEXT, TEXT))
            .toStream()
            .mapValues(note -> new Rows.Teaser(note.substring(0, 8))),
        Rows.Teaser.class);
  }

  private KStream<String, Long> amounts() {
    return stream("left", Rows.Amount.class).mapValues(it -> it.amount);
  }

  private KTable<String, Long> amountTable() {
    return table("left", Rows.Amount.class).mapValues(it -> it.amount, store("amounts", NUMBER));
  }

  private KTable<String, String> emailTable() {
    return table("right", Rows.Contact.class).mapValues(it -> it.email, store("emails", TEXT));
  }

  /** Only a store with a name is kept in place of the source's whole rows. */
  private static <V> Materialized<String, V, KeyValueStore<Bytes, byte[]>> store(
      String name, Serde<V> value) {
    return Materialized.<String, V, KeyValueStore<Bytes, byte[]>>as(name)
        .withKeySerde(TEXT)
        .withValueSerde(value);
  }

  private static KGroupedStream<String, Long> group(KStream<String, Long> amounts) {
    return amounts.groupByKey(Grouped.with(TEXT, NUMBER));
  }

  private <T> KStream<String, T> stream(String name, Class<T> type) {
    return builder.stream(topic(name), Consumed.with(TEXT, Json.of(type)));
  }

  private <T> KTable<String, T> table(String name, Class<T> type) {
    return builder.table(topic(name), Consumed.with(TEXT, Json.of(type)));
  }

  private <T> void write(KStream<String, T> results, Class<T> type) {
    write(results, TEXT, Json.of(type));
  }

  private <K, V> void write(KStream<K, V> results, Serde<K> key, Serde<V> value) {
    results.to(topic("streams-results"), Produced.with(key, value));
  }

  private String topic(String name) {
    return prefix + "." + name;
  }
}
