// The project's own benchmark, one library to a worker so that none shapes the JIT's view of another.
import { Buffer } from "buffer/index.js";
import { type Job, measure } from "../../bench/bloom/measure.ts";

// bloom-filters expects Node's global.
Object.assign(globalThis, { Buffer });

addEventListener("message", ({ data }: MessageEvent<Job>) => measure(data).then(postMessage, reportError));
