import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaderValues;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.QueryStringDecoder;
import io.netty.util.ResourceLeakDetector;
import java.net.URI;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.serialization.Serializer;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StoreQueryParameters;
import org.apache.kafka.streams.state.QueryableStoreTypes;
import org.apache.kafka.streams.state.ReadOnlyKeyValueStore;

/**
 * Serves the store of totals by key, as fast as the public API allows: on Netty's one event loop,
 * from a kept handle on the key's own partition, and without asking which instance has the key.
 */
final class Lookups extends SimpleChannelInboundHandler<HttpRequest> {
  static final String STORE = "totals";
  private static final String PATH = "/v1/tables/RESULTS/rows/";
  private static final int PARTITIONS = 8;
  private static final Serializer<Row> JSON = Json.of(Row.class).serializer();

  private final KafkaStreams streams;
  private final String authorization;
  private final Map<Integer, ReadOnlyKeyValueStore<String, Rows.Totals>> stores = new HashMap<>();

  record Row(String k, long events, long total, long largest) {}

  private Lookups(KafkaStreams streams, String authorization) {
    this.streams = streams;
    this.authorization = authorization;
  }

  static void serve(KafkaStreams streams, URI address, String token) {
    ResourceLeakDetector.setLevel(ResourceLeakDetector.Level.DISABLED);
    new ServerBootstrap()
        .group(new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory()))
        .channel(EpollServerSocketChannel.class)
        .childHandler(
            new ChannelInitializer<Channel>() {
              @Override
              protected void initChannel(Channel channel) {
                Lookups lookups = new Lookups(streams, "Bearer " + token);
                channel.pipeline().addLast(new HttpServerCodec(), lookups);
              }
            })
        .bind(address.getHost(), address.getPort())
        .syncUninterruptibly();
  }

  @Override
  protected void channelRead0(ChannelHandlerContext context, HttpRequest request) {
    context.writeAndFlush(answer(request), context.voidPromise());
  }

  private FullHttpResponse answer(HttpRequest request) {
    if (!authorization.equals(request.headers().get(HttpHeaderNames.AUTHORIZATION))) {
      return response(HttpResponseStatus.UNAUTHORIZED, new byte[0]);
    }
    Row row = request.uri().startsWith(PATH) ? find(request.uri().substring(PATH.length())) : null;
    return row == null
        ? response(HttpResponseStatus.NOT_FOUND, new byte[0])
        : response(HttpResponseStatus.OK, JSON.serialize(STORE, row));
  }

  private Row find(String encoded) {
    String key = QueryStringDecoder.decodeComponent(encoded);
    int partition = Utils.toPositive(Utils.murmur2(key.getBytes(UTF_8))) % PARTITIONS;
    Rows.Totals it = stores.computeIfAbsent(partition, this::open).get(key);
    return it == null ? null : new Row(key, it.events(), it.total(), it.largest());
  }

  private ReadOnlyKeyValueStore<String, Rows.Totals> open(int partition) {
    return streams.store(
        StoreQueryParameters.fromNameAndType(
                STORE, QueryableStoreTypes.<String, Rows.Totals>keyValueStore())
            .withPartition(partition));
  }

  private static FullHttpResponse response(HttpResponseStatus status, byte[] body) {
    FullHttpResponse response =
        new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, status, Unpooled.wrappedBuffer(body));
    response
        .headers()
        .set(HttpHeaderNames.CONTENT_TYPE, HttpHeaderValues.APPLICATION_JSON)
        .setInt(HttpHeaderNames.CONTENT_LENGTH, body.length);
    return response;
  }
}
