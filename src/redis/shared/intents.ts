// What a guard records so that a row committed but not yet added is never called absent for long.

import { ignore, repeat } from "../../async/time.ts";
import type { Channel } from "./channel.ts";
import { INTEND, MARK } from "./lua/log.ts";
import { randomId } from "./state.ts";

export interface Intent {
  /** Call it once the keys have been added. If it fails, the intent expires. */
  end(): Promise<void>;
  /** Lets the intent expire, as after a crash. */
  abandon(): void;
}

/** Notes that an insert is under way. If this process stops renewing it for `lease` ms, the filter is doubted. */
export async function beginIntent(channel: Channel, lease = 5000): Promise<Intent> {
  const id = randomId();
  const began = performance.now();
  const record = (remaining: number): Promise<void> =>
    channel.record(INTEND, [id, Math.round(performance.now() - began), remaining]);
  try {
    await record(lease);
  } catch (error) {
    // The client may deliver it later, and it would then expire and cost a rebuild.
    record(0).catch(ignore);
    throw error;
  }
  const abandon = repeat(() => record(lease).catch(ignore), lease / 4);
  return {
    abandon,
    end(): Promise<void> {
      abandon();
      return record(0);
    },
  };
}

/** Stops the filter from saying "absent" until a rebuild that opens after this call is published. */
export function distrust(channel: Channel): Promise<void> {
  return channel.record(MARK, ["doubted"]);
}

/** Asks for a rebuild, and leaves the filter trusted meanwhile. */
export function requestRebuild(channel: Channel): Promise<void> {
  return channel.record(MARK, ["wanted"]);
}
