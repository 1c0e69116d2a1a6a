// A shard's first metadata.
import type { Channel } from "./channel.ts";
import { shardLayout } from "./local-build.ts";
import { CREATE } from "./lua/lifecycle.ts";
import { type Config, describeLayout, type Layout, randomId } from "./state.ts";

export function layoutOf({ capacity, shards, ...settings }: Config): Layout {
  return shardLayout(settings, capacity, shards);
}

/** Does nothing if the shard exists. Without a layout it starts unbuilt. */
export async function createShard(channel: Channel, config: Config, layout?: Layout, lost = false): Promise<void> {
  const complete = lost || config.shards === 1 ? 1 : 0;
  const description = layout ? describeLayout(layout) : ["", 0, 0];
  const args = [channel.window, JSON.stringify(config), complete, lost ? "lost" : "", randomId(), ...description];
  await channel.run(CREATE, args);
}
