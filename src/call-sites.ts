// V8 inlines the crossing into WebAssembly only at a call site that has seen one instance, and
// that is a third of the time of an integer lookup. So each instance calls from a site of its own.

/** `tag` is the length of the key at TEXT, or TAG_INT64 or TAG_UINT64 for the integer in `low` and `high`. */
export type ApplyKey = (head: number, op: number, tag: number, low: number, high: number) => number;

const sites = /* @__PURE__ */ new WeakMap<ApplyKey, number>();
let instances = 0;

/** The first four instances keep their sites. Later ones take turns, as a site recovers once its instance is collected. */
export function siteFor(applyKey: ApplyKey): number {
  if (!sites.has(applyKey)) {
    sites.set(applyKey, instances < 4 ? instances : 4 + (instances % 4));
    instances++;
  }
  return sites.get(applyKey) as number;
}

// biome-ignore format: the cases are alike on purpose, and read best as a table
export function callAt(site: number, apply: ApplyKey, head: number, op: number, tag: number, low: number, high: number): number {
  switch (site) {
    case 0: return apply(head, op, tag, low, high);
    case 1: return apply(head, op, tag, low, high);
    case 2: return apply(head, op, tag, low, high);
    case 3: return apply(head, op, tag, low, high);
    case 4: return apply(head, op, tag, low, high);
    case 5: return apply(head, op, tag, low, high);
    case 6: return apply(head, op, tag, low, high);
    case 7: return apply(head, op, tag, low, high);
    default: return apply(head, op, tag, low, high);
  }
}
