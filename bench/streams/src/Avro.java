import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serializer;

/** Apache Avro in Schema Registry's framing, with its schemas built in and its buffers reused. */
final class Avro {
  private static final byte[] FRAME = {0, 0, 0, 0, 2};

  private Avro() {}

  static final class Reader implements Deserializer<Rows.Event> {
    private final GenericDatumReader<GenericRecord> reader =
        new GenericDatumReader<>(
            SchemaBuilder.record("Event")
                .fields()
                .requiredLong("id")
                .requiredString("product")
                .requiredLong("amount")
                .requiredString("status")
                .requiredString("email")
                .requiredString("note")
                .requiredLong("created")
                .endRecord());
    private BinaryDecoder decoder;
    private GenericRecord row;

    @Override
    public Rows.Event deserialize(String topic, byte[] bytes) {
      decoder =
          DecoderFactory.get()
              .binaryDecoder(bytes, FRAME.length, bytes.length - FRAME.length, decoder);
      try {
        row = reader.read(row, decoder);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
      Rows.Event event = new Rows.Event();
      event.id = (Long) row.get(0);
      event.product = row.get(1).toString();
      event.amount = (Long) row.get(2);
      event.status = row.get(3).toString();
      event.email = row.get(4).toString();
      event.note = row.get(5).toString();
      event.created = (Long) row.get(6);
      return event;
    }
  }

  static final class Writer implements Serializer<Rows.Projected> {
    private final Schema schema =
        SchemaBuilder.record("Projected")
            .fields()
            .optionalLong("ID")
            .optionalString("EMAIL")
            .optionalString("LABEL")
            .optionalString("TEASER")
            .optionalString("CREATED")
            .endRecord();
    private final GenericDatumWriter<GenericRecord> writer = new GenericDatumWriter<>(schema);
    private final GenericRecord row = new GenericData.Record(schema);
    private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    private final BinaryEncoder encoder = EncoderFactory.get().binaryEncoder(bytes, null);

    @Override
    public byte[] serialize(String topic, Rows.Projected value) {
      row.put(0, value.id());
      row.put(1, value.email());
      row.put(2, value.label());
      row.put(3, value.teaser());
      row.put(4, value.created());
      bytes.reset();
      bytes.writeBytes(FRAME);
      try {
        writer.write(row, encoder);
        encoder.flush();
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
      return bytes.toByteArray();
    }
  }
}
