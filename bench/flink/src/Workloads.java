import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/** Each workload in SQL. A source declares only the fields that its query reads. */
record Workloads(TableEnvironment tables, String broker, String prefix, long linger) {
  private static final String EVENT =
      "id BIGINT, product STRING, amount BIGINT, status STRING, email STRING, note STRING,"
          + " created BIGINT";
  private static final String TIMED =
      ", ts TIMESTAMP(3) METADATA FROM 'timestamp' VIRTUAL, WATERMARK FOR ts AS ts - INTERVAL '%d' SECOND";
  private static final String TOTALS = "COUNT(*), SUM(amount), MAX(amount)";
  private static final String TOTALS_COLUMNS = "EVENTS BIGINT, TOTAL BIGINT, LARGEST BIGINT";
  private static final String JOINED = "SELECT l.k, l.amount, r.email FROM l JOIN r ";
  private static final String JOINED_COLUMNS = "k STRING, AMOUNT BIGINT, EMAIL STRING";

  private enum Kind {
    STREAM,
    TABLE
  }

  TableResult start(String workload) {
    return switch (workload) {
      case "filter" -> {
        source("left", Kind.STREAM, EVENT, "json");
        yield write(Kind.STREAM, "k STRING, " + EVENT.toUpperCase(), "SELECT * FROM l WHERE amount < 1000");
      }
      case "project" -> project(EVENT, "json");
      case "avro" -> project(EVENT.replace(",", " NOT NULL,") + " NOT NULL", "framed-avro");
      case "wide" -> {
        String read = "id BIGINT, customer ROW<address ROW<city STRING>>, payment ROW<amount BIGINT>";
        source("left", Kind.STREAM, read, "json");
        yield write(
            Kind.STREAM,
            "k STRING, ID BIGINT, CITY STRING, AMOUNT BIGINT",
            "SELECT k, id, l.customer.address.city, l.payment.amount FROM l");
      }
      case "aggregate" -> totals("k", "amount BIGINT");
      case "shuffle" -> totals("product", "product STRING, amount BIGINT");
      case "tumbling", "hot-key", "retained" ->
          windows("TUMBLE(TABLE l, DESCRIPTOR(ts), INTERVAL '10' SECOND)", "window_start");
      case "hopping" ->
          windows(
              "HOP(TABLE l, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '60' SECOND)",
              "window_start");
      case "session" ->
          windows(
              "SESSION(TABLE l PARTITION BY k, DESCRIPTOR(ts), INTERVAL '30' SECOND)",
              "window_end - INTERVAL '30' SECOND, window_start");
      case "large-state" -> {
        source("left", Kind.STREAM, "note STRING", "json");
        yield write(
            Kind.TABLE,
            "k STRING, TEASER STRING",
            "SELECT k, SUBSTRING(LAST_VALUE(note), 1, 8) FROM l GROUP BY k");
      }
      case "stream-table" -> timedJoin(Kind.TABLE, "FOR SYSTEM_TIME AS OF l.ts ON l.k = r.k");
      case "stream-stream" ->
          timedJoin(
              Kind.STREAM,
              "ON l.k = r.k AND r.ts BETWEEN l.ts - INTERVAL '10' SECOND AND l.ts + INTERVAL '10' SECOND");
      case "table-table" -> tableJoin("amount BIGINT", "ON l.k = r.k");
      // Flink demands the clause, since the join can reorder the changes of a key.
      case "foreign-key" ->
          tableJoin("product STRING, amount BIGINT", "ON l.product = r.k ON CONFLICT DO DEDUPLICATE");
      default -> throw new IllegalArgumentException("no workload " + workload);
    };
  }

  private TableResult project(String columns, String format) {
    source("left", Kind.STREAM, columns, format);
    return write(
        Kind.STREAM,
        "k STRING, ID BIGINT, EMAIL STRING, LABEL STRING, TEASER STRING, CREATED STRING",
        """
        SELECT k, id, UPPER(email), CONCAT(product, '/', status), SUBSTRING(note, 1, 8),
          DATE_FORMAT(TO_TIMESTAMP_LTZ(created, 3), 'yyyy-MM-dd HH:mm:ss') FROM l""",
        format);
  }

  private TableResult totals(String by, String columns) {
    source("left", Kind.STREAM, columns, "json");
    String select = "SELECT %s, %s FROM l GROUP BY %1$s".formatted(by, TOTALS);
    return write(Kind.TABLE, "k STRING, " + TOTALS_COLUMNS, select);
  }

  /** Each window is written once, when it closes, which is less than the other engines write. */
  private TableResult windows(String windows, String bounds) {
    source("left", Kind.STREAM, "amount BIGINT" + TIMED.formatted(10), "json");
    String select = "SELECT WINDOWED(k, %s), %s FROM TABLE(%s) GROUP BY k, window_start, window_end";
    return write(Kind.STREAM, "k BYTES, " + TOTALS_COLUMNS, select.formatted(bounds, TOTALS, windows));
  }

  private TableResult timedJoin(Kind right, String on) {
    String timed = TIMED.formatted(right == Kind.STREAM ? 10 : 0);
    source("left", Kind.STREAM, "amount BIGINT" + timed, "json");
    source("right", right, "email STRING" + timed, "json");
    return write(Kind.STREAM, JOINED_COLUMNS, JOINED + on);
  }

  private TableResult tableJoin(String left, String on) {
    source("left", Kind.TABLE, left, "json");
    source("right", Kind.TABLE, "email STRING", "json");
    return write(Kind.TABLE, JOINED_COLUMNS, JOINED + on);
  }

  /**
   * The group's offsets only tell the driver how far Flink has read. Those of a checkpoint would
   * come 10 s late once the input ends, and all that idle time would be counted.
   */
  private void source(String topic, Kind kind, String columns, String format) {
    String start = kind == Kind.STREAM ? ", 'scan.startup.mode' = 'earliest-offset'" : "";
    String options =
        """
        'properties.group.id' = '%s.flink', 'properties.isolation.level' = 'read_committed',
        'properties.max.poll.records' = '5000', 'properties.receive.buffer.bytes' = '1048576',
        'properties.commit.offsets.on.checkpoint' = 'false',
        'properties.enable.auto.commit' = 'true', 'properties.auto.commit.interval.ms' = '250'"""
            .formatted(prefix);
    declare(topic.substring(0, 1), topic, kind, "k STRING, " + columns, format, options + start);
  }

  private TableResult write(Kind kind, String columns, String select) {
    return write(kind, columns, select, "json");
  }

  private TableResult write(Kind kind, String columns, String select, String format) {
    String options =
        """
        'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '%s.flink',
        'sink.transaction-naming-strategy' = 'POOLING', 'properties.transaction.timeout.ms' = '900000',
        'properties.compression.type' = 'lz4', 'properties.batch.size' = '262144',
        'properties.linger.ms' = '%d', 'properties.retry.backoff.ms' = '5',
        'properties.max.block.ms' = '900000', 'properties.delivery.timeout.ms' = '900000'""";
    declare("results", "flink-results", kind, columns, format, options.formatted(prefix, linger));
    return tables.executeSql("INSERT INTO results " + select);
  }

  private void declare(
      String name, String topic, Kind kind, String columns, String format, String options) {
    boolean isTable = kind == Kind.TABLE;
    tables.executeSql(
        """
        CREATE TABLE %s (%s%s) WITH (%s, 'topic' = '%s.%s', 'properties.bootstrap.servers' = '%s',
          'key.format' = 'raw', 'value.format' = '%s', 'value.fields-include' = 'EXCEPT_KEY', %s)"""
            .formatted(
                name,
                columns,
                isTable ? ", PRIMARY KEY (k) NOT ENFORCED" : "",
                isTable ? "'connector' = 'upsert-kafka'" : "'connector' = 'kafka', 'key.fields' = 'k'",
                prefix,
                topic,
                broker,
                format,
                options));
  }
}
