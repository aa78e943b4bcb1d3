import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** The workloads' inputs and results. An input's class has only the fields that are read. */
final class Rows {
  private Rows() {}

  static final class Event {
    public long id;
    public String product;
    public long amount;
    public String status;
    public String email;
    public String note;
    public long created;
  }

  static final class Sale {
    public String product;
    public long amount;
  }

  static final class Amount {
    public long amount;
  }

  static final class Contact {
    public String email;
  }

  static final class Note {
    public String note;
  }

  static final class Wide {
    public long id;
    public Customer customer;
    public Amount payment;
  }

  static final class Customer {
    public Address address;
  }

  static final class Address {
    public String city;
  }

  record Narrow(long id, String city, long amount) {}

  record Joined(long amount, String email) {}

  record Teaser(String teaser) {}

  record Projected(long id, String email, String label, String teaser, String created) {
    private static final DateTimeFormatter TIME =
        DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss").withZone(ZoneOffset.UTC);

    static Projected of(Event event) {
      return new Projected(
          event.id,
          event.email.toUpperCase(Locale.ROOT),
          event.product + "/" + event.status,
          event.note.substring(0, 8),
          TIME.format(Instant.ofEpochMilli(event.created)));
    }
  }

  record Totals(long events, long total, long largest) {
    static final Totals NONE = new Totals(0, 0, Long.MIN_VALUE);

    /** State is read and written for each record, so it is kept as bare numbers and not as JSON. */
    static final Serde<Totals> STATE =
        Serdes.serdeFrom(
            (topic, it) ->
                it == null
                    ? null
                    : ByteBuffer.allocate(24)
                        .putLong(it.events)
                        .putLong(it.total)
                        .putLong(it.largest)
                        .array(),
            (topic, bytes) -> bytes == null ? null : read(ByteBuffer.wrap(bytes)));

    private static Totals read(ByteBuffer bytes) {
      return new Totals(bytes.getLong(), bytes.getLong(), bytes.getLong());
    }

    static Totals add(String key, Long amount, Totals to) {
      return new Totals(to.events + 1, to.total + amount, Math.max(to.largest, amount));
    }

    static Totals merge(String key, Totals a, Totals b) {
      return new Totals(a.events + b.events, a.total + b.total, Math.max(a.largest, b.largest));
    }
  }
}
