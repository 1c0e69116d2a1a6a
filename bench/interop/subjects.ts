// The three filters as the benchmarks make them, and Guava on the JVM beside them.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Key, WritableFilter } from "bloomery";
import { GuavaFilter, RedisBloomFilter, RedissonFilter } from "bloomery/interop";

export type Funnel = "long" | "stringUtf8" | "byteArray";

export interface Foreign extends WritableFilter {
  clone(): Foreign;
}

interface Subject {
  create(capacity: number, errorRate: number, funnel: Funnel): Foreign;
  /** The import of this filter's export. */
  opener(filter: Foreign): (bytes: Uint8Array) => Foreign;
}

export const SUBJECTS = {
  GuavaFilter: {
    create: (capacity, errorRate, funnel) => new GuavaFilter({ capacity, errorRate, funnel }),
    opener: () => (bytes) => GuavaFilter.import(bytes, { funnel: "long" }),
  },
  RedisBloomFilter: {
    create: (capacity, errorRate) => new RedisBloomFilter({ capacity, errorRate }),
    opener: () => (bytes) => RedisBloomFilter.import(bytes),
  },
  RedissonFilter: {
    create: (capacity, errorRate, funnel) =>
      new RedissonFilter({
        capacity,
        errorRate,
        codec: "Kryo5Codec",
        integers: funnel === "long" ? "Long" : undefined,
      }),
    opener(filter) {
      const { config } = filter as RedissonFilter;
      return (bytes) => RedissonFilter.import(bytes, { config, codec: "Kryo5Codec" });
    },
  },
} satisfies Record<string, Subject>;

export type SubjectName = keyof typeof SUBJECTS;

export function filled(filter: Foreign, keys: number): Foreign {
  const filler = new Uint32Array(keys).map((_, index) => 3e9 + index);
  const isKryoText = filter instanceof RedissonFilter && !filter.info().integers;
  filter.addMany(isKryoText ? Array.from(filler, String) : filler);
  return filter;
}

export interface Java {
  /** See GuavaBench.java. */
  time(operation: string, times: number): Promise<number[]>;
  stop(): void;
}

export function startJava(template: Foreign, funnel: Funnel, present: Key[] = [0], absent: Key[] = [0]): Java {
  const source = fileURLToPath(new URL("GuavaBench.java", import.meta.url));
  const jar = process.env.GUAVA_JAR ?? "/usr/share/java/guava.jar";
  const java = spawn("java", ["-cp", jar, source, funnel, `${template.info().capacity}`], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const replies = createInterface(java.stdout)[Symbol.asyncIterator]();
  const asLine = (keys: Key[]): string =>
    keys.map((key) => (typeof key === "object" ? Buffer.from(key) : key)).join("\t");
  java.stdin.write(`${Buffer.from(template.export()).toString("base64")}\n${asLine(present)}\n${asLine(absent)}\n`);
  return {
    async time(operation, times) {
      java.stdin.write(`${operation} ${times}\n`);
      return JSON.parse((await replies.next()).value);
    },
    stop: () => java.stdin.end(),
  };
}
