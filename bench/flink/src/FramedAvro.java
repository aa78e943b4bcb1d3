import java.io.IOException;
import java.util.Arrays;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.formats.avro.AvroFormatFactory;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.format.EncodingFormat;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableFactory.Context;
import org.apache.flink.table.types.DataType;

/** Flink's Avro format behind Schema Registry's five bytes, with no registry client. */
public final class FramedAvro extends AvroFormatFactory {
  private static final int FRAME = 5;

  /** Flink makes it. */
  public FramedAvro() {}

  @Override
  public String factoryIdentifier() {
    return "framed-avro";
  }

  @Override
  public DecodingFormat<DeserializationSchema<RowData>> createDecodingFormat(
      Context table, ReadableConfig options) {
    var avro = super.createDecodingFormat(table, options);
    return new DecodingFormat<>() {
      @Override
      public DeserializationSchema<RowData> createRuntimeDecoder(
          DynamicTableSource.Context context, DataType type) {
        return new Reader(avro.createRuntimeDecoder(context, type));
      }

      @Override
      public ChangelogMode getChangelogMode() {
        return avro.getChangelogMode();
      }
    };
  }

  @Override
  public EncodingFormat<SerializationSchema<RowData>> createEncodingFormat(
      Context table, ReadableConfig options) {
    var avro = super.createEncodingFormat(table, options);
    return new EncodingFormat<>() {
      @Override
      public SerializationSchema<RowData> createRuntimeEncoder(
          DynamicTableSink.Context context, DataType type) {
        return new Writer(avro.createRuntimeEncoder(context, type));
      }

      @Override
      public ChangelogMode getChangelogMode() {
        return avro.getChangelogMode();
      }
    };
  }

  private record Reader(DeserializationSchema<RowData> avro)
      implements DeserializationSchema<RowData> {
    @Override
    public void open(InitializationContext context) throws Exception {
      avro.open(context);
    }

    @Override
    public RowData deserialize(byte[] bytes) throws IOException {
      return avro.deserialize(Arrays.copyOfRange(bytes, FRAME, bytes.length));
    }

    @Override
    public boolean isEndOfStream(RowData row) {
      return false;
    }

    @Override
    public TypeInformation<RowData> getProducedType() {
      return avro.getProducedType();
    }
  }

  private record Writer(SerializationSchema<RowData> avro) implements SerializationSchema<RowData> {
    @Override
    public void open(InitializationContext context) throws Exception {
      avro.open(context);
    }

    @Override
    public byte[] serialize(RowData row) {
      byte[] body = avro.serialize(row);
      byte[] framed = new byte[FRAME + body.length];
      System.arraycopy(body, 0, framed, FRAME, body.length);
      return framed;
    }
  }
}
