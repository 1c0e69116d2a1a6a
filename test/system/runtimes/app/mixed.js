// A program that imports the package, with a dependency that requires it.
import { BloomFilter, CorruptFilterError } from "bloomery";
import required from "./required.cjs";

const options = { capacity: 100 };
const union = BloomFilter.from(["a"], options).union(required.BloomFilter.from(["b"], options));
try {
  required.importFilter(new Uint8Array(64));
} catch (error) {
  const found = [...union.containsMany(required.lines(new TextEncoder().encode("a\nb\nc")))];
  console.log(JSON.stringify({ found, recognised: error instanceof CorruptFilterError }));
}
