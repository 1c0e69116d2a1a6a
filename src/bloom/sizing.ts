// How large a stage must be. docs/design.md explains the error budget.
//
// Equal options must give equal bytes in every engine, and engines round Math.exp and ** in
// their own ways, so sizes come from the four basic operations and square roots.

export const BLOCK_BYTES = 64;
export const BLOCK_BITS = 512;
export const LANES = 8;
const LANE_BITS = 64;

// Shares of errorRate.
const FIRST_STAGE_SHARE = 0.9;
const LATER_STAGES_SHARE = 0.04;
const HASH_COLLISION_SHARE = 0.04;
/** Each later stage gets this much of the budget of the one before. */
const TIGHTENING = 0.8;

/** Far above what any options lead to. It bounds the work that a crafted file can ask for. */
export const MAX_STAGES = 64;

/** From here a probe tends to miss the cache, and is worth about 1% of space. */
const LARGE_CAPACITY = 200_000;

export interface Stage {
  capacity: number;
  /** The number of set bits at which the stage is full. */
  limit: number;
  blocks: number;
  /** Blocks per key. */
  probes: number;
}

function exp(x: number): number {
  const small = x / 1024;
  let result = 1 + small * (1 + (small / 2) * (1 + (small / 3) * (1 + small / 4)));
  for (let squarings = 0; squarings < 10; squarings++) result *= result;
  return result;
}

/**
 * The chance that one probe passes when blocks have taken `load` probes on average: the mean of
 * (1 - (63/64)^n)^8 over a Poisson number n, expanded by the binomial theorem.
 */
export function blockRate(load: number): number {
  let rate = 0;
  for (let lanes = 0, coefficient = 1, clear = 1; lanes <= LANES; lanes++) {
    rate += coefficient * exp(load * (clear - 1));
    coefficient *= (lanes - LANES) / (lanes + 1);
    clear *= 1 - 1 / LANE_BITS;
  }
  return rate;
}

/** The highest load at which `probes` probes all pass at no more than `rate`. */
function maxLoad(rate: number, probes: number): number {
  let load = 0;
  for (let step = 128; step > 1 / 512; step /= 2) {
    const one = blockRate(load + step);
    let all = 1;
    for (let probe = 0; probe < probes; probe++) all *= one;
    if (all <= rate) load += step;
  }
  return load;
}

type Loading = [probes: number, load: number];

/** By rate, negated for large stages. The search would be most of the work of making a small filter. */
const knownLoadings = new Map<number, Loading>();

function bestLoading(rate: number, large: boolean): Loading {
  const key = large ? -rate : rate;
  const known = knownLoadings.get(key);
  if (known) return known;
  const cost = ([probes, load]: Loading): number => (probes / load) * (1 + (large ? 0.011 : 0) * probes);
  let best: Loading = [1, maxLoad(rate, 1)];
  for (let probes = 2; ; probes++) {
    const next: Loading = [probes, maxLoad(rate, probes)];
    // Several blocks are always better than one that may take so few keys, where blockRate is noise.
    if (best[1] >= 16 && cost(next) >= cost(best)) break;
    best = next;
  }
  if (knownLoadings.size > 256) knownLoadings.clear();
  knownLoadings.set(key, best);
  return best;
}

function sizeStage(capacity: number, rate: number, maxBlocks: number): Stage {
  const [probes, load] = bestLoading(rate, capacity >= LARGE_CAPACITY);
  const perBit = load / LANE_BITS;
  // The bits that `capacity` keys set vary. Five deviations (Whang et al., 1990) keep a stage from filling early.
  const keys = capacity + 1 + 5 * Math.sqrt((capacity * (exp(perBit) - 1 - perBit)) / (LANES * probes * perBit));
  // The key that fills a stage may take it past the limit.
  const needed = ((keys + 1) * probes) / load;
  // A few blocks can be loaded more unevenly than the mean allows for.
  const blocks = Math.min(Math.ceil(needed + Math.sqrt(needed) / 2), maxBlocks);
  const limit = Math.ceil(blocks * BLOCK_BITS * (1 - exp((-keys * probes) / blocks / LANE_BITS)));
  return { capacity, limit, blocks, probes };
}

/** Past this many keys, equal 64-bit hashes alone would take more than their share of the rate. */
export function maxKeys(errorRate: number): number {
  return Math.floor(errorRate * HASH_COLLISION_SHARE * 2 ** 64);
}

export function firstStage(capacity: number, errorRate: number): Stage {
  // The margins above are trimmed where they would pass the promised 1.12 times a classic filter.
  const classicBits = (capacity * -Math.log(errorRate)) / (Math.LN2 * Math.LN2);
  const bounded = capacity >= 10_000 && errorRate <= 0.01;
  const maxBlocks = bounded ? Math.floor((1.119 * classicBits) / BLOCK_BITS) : Infinity;
  return sizeStage(capacity, errorRate * FIRST_STAGE_SHARE, maxBlocks);
}

export function totalCapacity(stages: readonly Stage[]): number {
  return stages.reduce((sum, stage) => sum + stage.capacity, 0);
}

export function totalBytes(stages: readonly Stage[]): number {
  return stages.reduce((sum, stage) => sum + stage.blocks * BLOCK_BYTES, 0);
}

/** The stage to grow by, or undefined if no useful one fits within `maxBytes` and the hash's reach. */
export function nextStage(stages: readonly Stage[], errorRate: number, maxBytes: number): Stage | undefined {
  let rate = errorRate * LATER_STAGES_SHARE * (1 - TIGHTENING);
  for (let earlier = 1; earlier < stages.length; earlier++) rate *= TIGHTENING;
  const held = totalCapacity(stages);
  // Every stage slows a miss, so a filter grows fourfold while that wastes little, then twofold.
  let capacity = Math.min(Math.max(256, held < 1e6 ? 3 * held : held), maxKeys(errorRate) - held);
  for (; capacity > held / 32 && stages.length < MAX_STAGES; capacity = Math.floor(capacity * 0.9)) {
    const stage = sizeStage(capacity, rate, Infinity);
    if (totalBytes([...stages, stage]) <= maxBytes) return stage;
  }
  return undefined;
}
