// Builds a filter of English words, saves it, opens it again and measures it.
import { readFileSync } from "node:fs";
import { BloomFilter, lines } from "bloomery";
import wordListPath from "word-list";

const text = readFileSync(wordListPath);
const saved = BloomFilter.from(lines(text), { errorRate: 0.01 }).export();
const filter = BloomFilter.import(saved);

const present = text.toString().trim().split("\n");
const words = new Set(present);
// Misspellings make hard probes: each is one letter away from a key.
const absent = present.flatMap((word) => [`${word}q`, `x${word}`]).filter((word) => !words.has(word));

const countFound = (keys: string[]): number => keys.reduce((found, key) => found + Number(filter.contains(key)), 0);

function millionsPerSecond(work: () => unknown): string {
  const times = Array.from({ length: 7 }, () => {
    const start = performance.now();
    work();
    return performance.now() - start;
  });
  return `${(present.length / Math.min(...times) / 1000).toFixed(1)} million keys a second`;
}

const lost = present.length - countFound(present);
const rate = countFound(absent) / absent.length;
const report = {
  Keys: present.length.toLocaleString("en"),
  "Saved size": `${saved.length.toLocaleString("en")} bytes, from ${text.length.toLocaleString("en")} of text`,
  "Bits per key": (filter.info().bits / present.length).toFixed(2),
  "Keys lost": lost,
  "False-positive rate": `${(100 * rate).toFixed(3)}% of ${absent.length.toLocaleString("en")} misspellings (1% asked for)`,
  "from(lines(bytes))": millionsPerSecond(() => BloomFilter.from(lines(text))),
  "containsMany(lines(bytes))": millionsPerSecond(() => filter.containsMany(lines(text))),
  "containsMany(strings)": millionsPerSecond(() => filter.containsMany(present)),
  "contains(string)": millionsPerSecond(() => countFound(present)),
};
for (const [label, value] of Object.entries(report)) console.log(`${label.padEnd(28)}${value}`);
process.exitCode = lost === 0 ? 0 : 1;
