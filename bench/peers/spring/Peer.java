import java.net.URI;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;
import org.springframework.amqp.rabbit.listener.DirectMessageListenerContainer;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.listener.MessageListener;
import tools.jackson.databind.ObjectReader;
import tools.jackson.databind.json.JsonMapper;

/**
 * Consumes orders with Spring's listener containers, without the rest of Spring Boot.
 * bench/harness/peer.hpp describes the lines that it reads and writes.
 */
public final class Peer {
  public record Item(String sku, int quantity, double price) {}

  public record Order(long id, String customer, String currency, double total, List<Item> items) {}

  private static final long FIRST_ORDER_ID = 1_000_000_000L;
  private static final ObjectReader ORDERS = new JsonMapper().readerFor(Order.class);

  private final BitSet seen = new BitSet();
  private final CountDownLatch missing;
  private final int prefetch;

  private Peer(int count, int prefetch) {
    this.missing = new CountDownLatch(count);
    this.prefetch = prefetch;
  }

  private void handle(byte[] body) {
    Order order = ORDERS.readValue(body);
    int sequence = (int) (order.id() - FIRST_ORDER_ID);
    if (seen.get(sequence)) return;
    if (seen.isEmpty()) System.out.println("started");
    seen.set(sequence);
    missing.countDown();
  }

  private void awaitAll() throws InterruptedException {
    missing.await();
    System.out.println("finished");
  }

  /** The direct container saves the simple one's hand-over between threads. */
  private void fromRabbitMq(String queue) throws InterruptedException {
    var factory = new CachingConnectionFactory(URI.create(System.getenv("FERRY_TEST_RABBITMQ_URL")));
    var container = new DirectMessageListenerContainer(factory);
    container.setQueueNames(queue);
    container.setPrefetchCount(prefetch);
    container.setMessagesPerAck(prefetch / 4);
    container.setMessageListener(message -> handle(message.getBody()));
    container.afterPropertiesSet();
    container.start();
    awaitAll();
    container.stop();
    container.destroy();
    factory.destroy();
  }

  /** It commits as often as Ferry does, and does not wait for a commit. */
  private void fromKafka(String topic, String group) throws InterruptedException {
    Map<String, Object> settings =
        Map.of(
            ConsumerConfig.BOOTSTRAP_SERVERS_CONFIG,
            URI.create(System.getenv("FERRY_TEST_KAFKA_URL")).getAuthority(),
            ConsumerConfig.GROUP_ID_CONFIG, group,
            ConsumerConfig.AUTO_OFFSET_RESET_CONFIG, "earliest",
            ConsumerConfig.MAX_POLL_RECORDS_CONFIG, prefetch);
    var bytes = new ByteArrayDeserializer();
    var properties = new ContainerProperties(topic);
    properties.setAckMode(ContainerProperties.AckMode.TIME);
    properties.setAckTime(100);
    properties.setSyncCommits(false);
    properties.setMessageListener((MessageListener<byte[], byte[]>) record -> handle(record.value()));
    var container =
        new KafkaMessageListenerContainer<>(
            new DefaultKafkaConsumerFactory<>(settings, bytes, bytes), properties);
    container.start();
    awaitAll();
    container.stop();
  }

  public static void main(String[] arguments) throws InterruptedException {
    var requests = new Scanner(System.in);
    for (System.out.println("ready"); requests.hasNext(); System.out.println("ready")) {
      String name = requests.next();
      String series = requests.next();
      var peer = new Peer(requests.nextInt(), Integer.parseInt(arguments[1]));
      if (arguments[0].equals("kafka")) {
        peer.fromKafka(series, name);
      } else {
        peer.fromRabbitMq(name);
      }
    }
  }
}
