import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs one workload on Flink SQL, with the job manager and one slot in this process. */
public final class Peer {
  private Peer() {}

  /**
   * Takes the workload, the broker, the prefix of the topics, the folder for state, and the
   * milliseconds between checkpoints.
   */
  public static void main(String[] arguments) throws InterruptedException {
    Map<String, String> settings = settings(arguments[0], arguments[3], arguments[4] + " ms");
    // So any of them can be replaced on the command line, with -D.
    settings.replaceAll(System::getProperty);
    long linger = Math.min(100, Long.parseLong(arguments[4]) / 2);
    TableEnvironment tables = TableEnvironment.create(Configuration.fromMap(settings));
    tables.createTemporarySystemFunction("WINDOWED", Windowed.class);
    try {
      new Workloads(tables, arguments[1], arguments[2], linger).start(arguments[0]).await();
    } catch (ExecutionException error) {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  private static Map<String, String> settings(String workload, String folder, String interval) {
    Map<String, String> settings = new HashMap<>();
    settings.put("parallelism.default", "1");
    settings.put("pipeline.object-reuse", "true");
    settings.put("restart-strategy.type", "none");
    settings.put("rest.bind-address", "127.0.0.1");
    settings.put("table.local-time-zone", "UTC");

    settings.put("execution.checkpointing.mode", "EXACTLY_ONCE");
    settings.put("execution.checkpointing.interval", interval);
    settings.put("execution.checkpointing.incremental", "true");
    settings.put("execution.checkpointing.dir", "file://" + folder + "/checkpoints");
    settings.put("state.backend.type", "rocksdb");
    settings.put("state.backend.rocksdb.use-bloom-filter", "true");
    settings.put("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION");
    settings.put("state.backend.rocksdb.timer-service.factory", "HEAP");
    settings.put("taskmanager.memory.managed.size", "200 mb");
    settings.put("taskmanager.memory.network.min", "8 mb");
    settings.put("taskmanager.memory.network.max", "8 mb");

    settings.put("table.exec.mini-batch.enabled", "true");
    settings.put("table.exec.mini-batch.allow-latency", interval);
    settings.put("table.exec.mini-batch.size", miniBatch(workload));
    settings.put("table.optimizer.agg-phase-strategy", "TWO_PHASE");

    // The driver freezes the process while it loads input, and while it measures another engine.
    settings.put("heartbeat.timeout", "1 h");
    settings.put("pekko.ask.timeout", "1 h");
    settings.put("execution.checkpointing.timeout", "1 h");
    return settings;
  }

  /** Where a batch folds into few keys, only the checkpoint ends it. Elsewhere it fills the heap. */
  private static String miniBatch(String workload) {
    return switch (workload) {
      case "aggregate", "shuffle" -> "10000000";
      case "large-state" -> "5000";
      default -> "100000";
    };
  }
}
