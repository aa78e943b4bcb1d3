import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.functions.ScalarFunction;

/** Writes a key with the bounds of its window after it, as the other engines do. */
public final class Windowed extends ScalarFunction {
  private static final long serialVersionUID = 1;

  /** Flink makes it. */
  public Windowed() {}

  /** For a time window. */
  public byte[] eval(
      String key,
      @DataTypeHint(value = "TIMESTAMP(3)", bridgedTo = TimestampData.class) TimestampData start) {
    return with(key, 1).putLong(start.getMillisecond()).array();
  }

  /** For a session. */
  public byte[] eval(
      String key,
      @DataTypeHint(value = "TIMESTAMP(3)", bridgedTo = TimestampData.class) TimestampData end,
      @DataTypeHint(value = "TIMESTAMP(3)", bridgedTo = TimestampData.class) TimestampData start) {
    return with(key, 2).putLong(end.getMillisecond()).putLong(start.getMillisecond()).array();
  }

  private static ByteBuffer with(String key, int bounds) {
    byte[] text = key.getBytes(StandardCharsets.UTF_8);
    return ByteBuffer.allocate(text.length + bounds * Long.BYTES).put(text);
  }
}
