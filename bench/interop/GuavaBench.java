import com.google.common.hash.BloomFilter;
import com.google.common.hash.Funnels;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/**
 * GuavaBench long|UUID count: reads that many keys from stdin. For each line after them it times
 * one pass, which adds the first half of the keys and looks up both halves.
 */
public class GuavaBench {
  interface Subject {
    void reset();

    int add(int from, int to);

    int find(int from, int to);
  }

  static Subject longs(String[] lines) {
    long[] keys = Arrays.stream(lines).mapToLong(Long::parseLong).toArray();
    return new Subject() {
      BloomFilter<Long> filter;

      public void reset() {
        filter = BloomFilter.create(Funnels.longFunnel(), keys.length / 2, 0.01);
      }

      public int add(int from, int to) {
        int count = 0;
        for (int index = from; index < to; index++) if (filter.put(keys[index])) count++;
        return count;
      }

      public int find(int from, int to) {
        int count = 0;
        for (int index = from; index < to; index++) if (filter.mightContain(keys[index])) count++;
        return count;
      }
    };
  }

  static Subject strings(String[] keys) {
    return new Subject() {
      BloomFilter<CharSequence> filter;

      public void reset() {
        filter = BloomFilter.create(Funnels.stringFunnel(StandardCharsets.UTF_8), keys.length / 2, 0.01);
      }

      public int add(int from, int to) {
        int count = 0;
        for (int index = from; index < to; index++) if (filter.put(keys[index])) count++;
        return count;
      }

      public int find(int from, int to) {
        int count = 0;
        for (int index = from; index < to; index++) if (filter.mightContain(keys[index])) count++;
        return count;
      }
    };
  }

  public static void main(String[] args) throws IOException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    String[] lines = new String[Integer.parseInt(args[1])];
    for (int index = 0; index < lines.length; index++) lines[index] = input.readLine();
    Subject subject = args[0].equals("long") ? longs(lines) : strings(lines);
    int half = lines.length / 2;
    while (input.readLine() != null) {
      subject.reset();
      double start = System.nanoTime();
      subject.add(0, half);
      double added = System.nanoTime();
      int found = subject.find(0, half);
      double looked = System.nanoTime();
      int falsePositives = subject.find(half, 2 * half);
      double end = System.nanoTime();
      System.out.println("{\"add\":" + (added - start) / half + ",\"hit\":" + (looked - added) / half
          + ",\"miss\":" + (end - looked) / half + ",\"found\":" + found + ",\"falsePositives\":" + falsePositives + "}");
    }
  }
}
