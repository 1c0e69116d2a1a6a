import com.google.common.hash.BloomFilter;
import com.google.common.hash.Funnel;
import com.google.common.hash.Funnels;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import java.util.Map;
import java.util.concurrent.Callable;

/**
 * GuavaBench funnel capacity: reads a filter as Base64, then a line of keys to add and a line of
 * others, divided by tabs. Each line after those names a thing to time, and how often to repeat it.
 */
@SuppressWarnings("unchecked")
public class GuavaBench {
  static Object sink;

  /** Longs stay unboxed until the call, as they do in a program. */
  record Keys(long[] longs, Object[] others) {
    static Keys parse(String funnel, String line) {
      String[] keys = line.split("\t");
      if (funnel.equals("long")) return new Keys(Arrays.stream(keys).mapToLong(Long::parseLong).toArray(), null);
      if (funnel.equals("stringUtf8")) return new Keys(null, keys);
      return new Keys(null, Arrays.stream(keys).map(key -> key.getBytes(StandardCharsets.UTF_8)).toArray());
    }

    void addTo(BloomFilter<Object> filter) {
      if (longs != null) for (long key : longs) filter.put(key);
      else for (Object key : others) filter.put(key);
    }

    int countIn(BloomFilter<Object> filter) {
      int count = 0;
      if (longs != null) for (long key : longs) count += filter.mightContain(key) ? 1 : 0;
      else for (Object key : others) count += filter.mightContain(key) ? 1 : 0;
      return count;
    }
  }

  /** Nanoseconds to add, to hit and to miss, then the keys found and the false positives. */
  static long[] pass(BloomFilter<Object> template, int copies, Keys present, Keys absent) {
    BloomFilter<Object>[] filters = new BloomFilter[copies];
    Arrays.setAll(filters, index -> template.copy());
    long found = 0;
    long falsePositives = 0;
    long start = System.nanoTime();
    for (BloomFilter<Object> filter : filters) present.addTo(filter);
    long added = System.nanoTime();
    for (BloomFilter<Object> filter : filters) found += present.countIn(filter);
    long looked = System.nanoTime();
    for (BloomFilter<Object> filter : filters) falsePositives += absent.countIn(filter);
    return new long[] {added - start, looked - added, System.nanoTime() - looked, found, falsePositives};
  }

  static long[] repeat(Callable<Object> operation, int times) throws Exception {
    long start = System.nanoTime();
    for (int done = 0; done < times; done++) sink = operation.call();
    return new long[] {System.nanoTime() - start};
  }

  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Funnel<Object> funnel = (Funnel<Object>) Map.of(
        "long", Funnels.longFunnel(),
        "stringUtf8", Funnels.stringFunnel(StandardCharsets.UTF_8),
        "byteArray", Funnels.byteArrayFunnel()).get(args[0]);
    long capacity = Long.parseLong(args[1]);
    byte[] saved = Base64.getDecoder().decode(input.readLine());
    BloomFilter<Object> filter = BloomFilter.readFrom(new ByteArrayInputStream(saved), funnel);
    BloomFilter<Object> other = filter.copy();
    Keys present = Keys.parse(args[0], input.readLine());
    Keys absent = Keys.parse(args[0], input.readLine());
    Map<String, Callable<Object>> operations = Map.of(
        "create", () -> BloomFilter.create(funnel, capacity, 0.01),
        "info", () -> filter.approximateElementCount() + filter.expectedFpp(),
        "clone", filter::copy,
        "union", () -> {
          BloomFilter<Object> union = filter.copy();
          union.putAll(other);
          return union;
        },
        "export", () -> {
          ByteArrayOutputStream bytes = new ByteArrayOutputStream(saved.length);
          filter.writeTo(bytes);
          return bytes;
        },
        "import", () -> BloomFilter.readFrom(new ByteArrayInputStream(saved), funnel));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      int times = Integer.parseInt(words[1]);
      long[] result = words[0].equals("pass") ? pass(filter, times, present, absent) : repeat(operations.get(words[0]), times);
      System.out.println(Arrays.toString(result));
    }
  }
}
