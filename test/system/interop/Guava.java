import com.google.common.hash.BloomFilter;
import com.google.common.hash.Funnel;
import com.google.common.hash.Funnels;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * Runs real Guava on the files in a folder: Guava folder funnel [capacity [rate]].
 * It starts from a new filter if given a capacity, and otherwise from in.bin. It merges other.bin if
 * there is one, puts keys.txt and asks about probes.txt. It writes out.bin, and answers as digits.
 */
public class Guava {
  @SuppressWarnings("unchecked")
  static <T> void run(Path folder, Funnel<? super T> anyFunnel, Function<String, T> parse, String[] args) throws IOException {
    Funnel<T> funnel = (Funnel<T>) anyFunnel;
    BloomFilter<T> filter =
        args.length == 2 ? read(folder.resolve("in.bin"), funnel)
            : args.length == 3 ? BloomFilter.create(funnel, Long.parseLong(args[2]))
            : BloomFilter.create(funnel, Long.parseLong(args[2]), Double.parseDouble(args[3]));
    if (Files.exists(folder.resolve("other.bin"))) filter.putAll(read(folder.resolve("other.bin"), funnel));
    System.out.println(answers(folder.resolve("keys.txt"), line -> filter.put(parse.apply(line))));
    System.out.println(answers(folder.resolve("probes.txt"), line -> filter.mightContain(parse.apply(line))));
    System.out.println(filter.expectedFpp());
    System.out.println(filter.expectedFpp() < 1 ? filter.approximateElementCount() : -1);
    ByteArrayOutputStream stream = new ByteArrayOutputStream();
    filter.writeTo(stream);
    Files.write(folder.resolve("out.bin"), stream.toByteArray());
  }

  static <T> BloomFilter<T> read(Path file, Funnel<T> funnel) throws IOException {
    return BloomFilter.readFrom(new ByteArrayInputStream(Files.readAllBytes(file)), funnel);
  }

  static String answers(Path file, Predicate<String> ask) throws IOException {
    StringBuilder digits = new StringBuilder();
    List<String> lines = Files.readAllLines(file);
    for (String line : lines) digits.append(ask.test(line) ? '1' : '0');
    return digits.toString();
  }

  /** Strings travel as UTF-16 in hex, and no decoder touches them, so lone surrogates survive. */
  static String text(String hex) {
    return ByteBuffer.wrap(HexFormat.of().parseHex(hex)).asCharBuffer().toString();
  }

  public static void main(String[] args) throws IOException {
    Path folder = Path.of(args[0]);
    switch (args[1]) {
      case "integer" -> run(folder, Funnels.integerFunnel(), Integer::valueOf, args);
      case "long" -> run(folder, Funnels.longFunnel(), Long::valueOf, args);
      case "stringUtf8" -> run(folder, Funnels.stringFunnel(StandardCharsets.UTF_8), Guava::text, args);
      case "unencodedChars" -> run(folder, Funnels.unencodedCharsFunnel(), Guava::text, args);
      case "byteArray" -> run(folder, Funnels.byteArrayFunnel(), line -> HexFormat.of().parseHex(line), args);
      default -> throw new IllegalArgumentException(args[1]);
    }
  }
}
