import { sleep } from "../../async/time.ts";
import type { Coordinator } from "../coordinator.ts";

const POLL_INTERVAL = 25;
/** By now an insert that was open has ended or has put the filter in doubt. Later ones cannot explain the row. */
const PATIENCE = 1500;

/**
 * Whether a row that the filter rejected comes from a guard's insert, caught between its commit and its add.
 * Undefined if there is no telling.
 */
export async function isOwnInsert(
  coordinator: Coordinator,
  contains: () => Promise<boolean | undefined>,
): Promise<boolean | undefined> {
  const deadline = performance.now() + PATIENCE;
  for (;;) {
    // In this order, since an insert adds its keys before it ends.
    const inserting = (await coordinator.syncNow()) ? coordinator.status()?.openIntents !== 0 : undefined;
    const answer = await contains();
    if (answer) return true;
    if (inserting === undefined) return undefined;
    if (!inserting || performance.now() > deadline) return answer;
    await sleep(POLL_INTERVAL);
  }
}
