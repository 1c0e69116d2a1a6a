// Draws a filter's blocks as tiles of bits.
import type { BloomFilter } from "bloomery";
import { byId, show } from "./page.ts";

const BLOCK_BYTES = 64;
const CHECKSUM_BYTES = 8;
const MAX_BLOCKS = 108;
/** A tile, and the gap after it, in bits. */
const TILE = { width: 32, height: 16, gap: 2 };
const CANVAS_WIDTH = 1400;

/** The saved form ends with the table and a checksum; see docs/format.md. */
export function tableOf(filter: BloomFilter): Uint8Array {
  return filter.export().subarray(-CHECKSUM_BYTES - filter.info().bytes, -CHECKSUM_BYTES);
}

function has(table: Uint8Array | undefined, bit: number): boolean {
  return (((table?.[bit >> 3] ?? 0) >> (bit & 7)) & 1) === 1;
}

/**
 * @param before The table before the latest keys were added.
 * @param probed The bits of the key being looked up.
 */
export function drawBits(table: Uint8Array, before: Uint8Array, probed?: Uint8Array): void {
  const blocks = table.length / BLOCK_BYTES;
  const shown = Math.min(blocks, MAX_BLOCKS);
  const columns = Math.max(2, Math.ceil(Math.sqrt(shown * 0.75)));
  const cell = Math.floor(CANVAS_WIDTH / (columns * (TILE.width + TILE.gap)));
  const canvas = byId<HTMLCanvasElement>("bits");
  canvas.width = cell * (columns * (TILE.width + TILE.gap) - TILE.gap);
  canvas.height = cell * (Math.ceil(shown / columns) * (TILE.height + TILE.gap) - TILE.gap);

  const style = getComputedStyle(canvas);
  const colour = (name: string): string => style.getPropertyValue(`--${name}`);
  const [clear, set, fresh, found, missing] = [
    colour("clear"),
    colour("set"),
    colour("fresh"),
    colour("found"),
    colour("missing"),
  ];
  const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
  // Gaps between small cells would only shimmer.
  const side = cell < 8 ? cell : cell - Math.ceil(cell / 6);
  for (let bit = 0; bit < shown * BLOCK_BYTES * 8; bit++) {
    const block = Math.floor(bit / (BLOCK_BYTES * 8));
    const x = (block % columns) * (TILE.width + TILE.gap) + (bit % TILE.width);
    const y = Math.floor(block / columns) * (TILE.height + TILE.gap) + (Math.floor(bit / TILE.width) % TILE.height);
    if (has(probed, bit)) pen.fillStyle = has(table, bit) ? found : missing;
    else if (has(table, bit)) pen.fillStyle = has(before, bit) ? set : fresh;
    else pen.fillStyle = clear;
    pen.fillRect(x * cell, y * cell, side, side);
  }
  const part = shown < blocks ? ` These are the first ${shown} of ${blocks.toLocaleString("en")}.` : "";
  show("blocks", `Each tile is a block of 512 bits: one cache line, tested in a few vector instructions.${part}`);
}
