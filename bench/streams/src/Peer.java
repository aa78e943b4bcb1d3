import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import org.rocksdb.WriteBufferManager;

/** Runs one workload on Kafka Streams until it is killed. */
public final class Peer {
  private static final long MIB = 1 << 20;

  private Peer() {}

  /**
   * Takes the workload, the broker, the prefix of the topics, the folder for state, and the
   * milliseconds between commits; and then, to serve its totals, a URL and a token.
   */
  public static void main(String[] arguments) {
    Properties settings = settings(arguments[1], arguments[2], arguments[3]);
    long interval = Long.parseLong(arguments[4]);
    settings.put("commit.interval.ms", interval);
    settings.put("producer.linger.ms", Math.min(100, interval / 2));
    // It holds every key that is in use. On the heap, it takes seven times what it counts.
    boolean hasTwoTables = List.of("table-table", "foreign-key").contains(arguments[0]);
    settings.put("statestore.cache.max.bytes", (hasTwoTables ? 32 : 16) * MIB);
    // They save rebuilding the state after a crash, and cost time for each write.
    settings.put("enable.transactional.statestores", arguments[0].equals("recovery"));
    // So any of them can be replaced on the command line, with -D.
    settings.replaceAll((name, value) -> System.getProperties().getOrDefault(name, value));
    KafkaStreams streams =
        new KafkaStreams(new Workloads(arguments[2]).build(arguments[0], settings), settings);
    streams.setUncaughtExceptionHandler(
        error -> {
          error.printStackTrace();
          Runtime.getRuntime().halt(1);
          return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
        });
    streams.start();
    if (arguments.length > 5) {
      Lookups.serve(streams, URI.create(arguments[5]), arguments[6]);
    }
  }

  private static Properties settings(String broker, String prefix, String state) {
    Properties settings = new Properties();
    settings.put("application.id", prefix + ".streams");
    settings.put("bootstrap.servers", broker);
    settings.put("state.dir", state);
    settings.put("processing.guarantee", StreamsConfig.EXACTLY_ONCE_V2);
    settings.put("num.stream.threads", 1);
    settings.put("topology.optimization", StreamsConfig.OPTIMIZE);
    settings.put("rocksdb.config.setter", SharedMemory.class);
    settings.put("enable.metrics.push", false);
    // Without it a join can run ahead on one input, and drop the other's records as late.
    settings.put("max.task.idle.ms", 500);
    settings.put("producer.compression.type", "lz4");
    settings.put("producer.batch.size", 256 << 10);
    settings.put("producer.retry.backoff.ms", 5);
    settings.put("producer.transaction.timeout.ms", 60_000);
    settings.put("consumer.receive.buffer.bytes", 1 << 20);
    settings.put("restore.consumer.max.poll.records", 10_000);
    settings.put("main.consumer.group.instance.id", "only");
    // The driver freezes the process while it loads input, and while it measures another engine.
    settings.put("producer.max.block.ms", 1_800_000);
    settings.put("main.consumer.session.timeout.ms", 1_800_000);
    settings.put("main.consumer.max.poll.interval.ms", 1_800_000);
    return settings;
  }

  /** One budget for the blocks and the write buffers of every store. */
  public static final class SharedMemory implements RocksDBConfigSetter {
    private static final Cache CACHE = new LRUCache(184 * MIB, -1, false, 0.5);
    private static final WriteBufferManager WRITES = new WriteBufferManager(64 * MIB, CACHE);

    /** Kafka Streams makes one for each store. */
    public SharedMemory() {}

    @Override
    public void setConfig(String store, Options options, Map<String, Object> settings) {
      BlockBasedTableConfig table = (BlockBasedTableConfig) options.tableFormatConfig();
      table.setBlockCache(CACHE);
      table.setCacheIndexAndFilterBlocks(true);
      table.setCacheIndexAndFilterBlocksWithHighPriority(true);
      table.setPinL0FilterAndIndexBlocksInCache(true);
      options.setTableFormatConfig(table);
      options.setWriteBufferManager(WRITES);
    }

    @Override
    public void close(String store, Options options) {}
  }
}
