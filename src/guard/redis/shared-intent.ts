import { idleTimer } from "../../async/time.ts";
import { INTENT_LIMIT, type Intent } from "../coordinator.ts";

/** One record in Redis for inserts that begin together. It ends with the last, and expires if any was abandoned. */
export function shareIntent(intent: Intent, count: number): Intent[] {
  const limit = idleTimer(() => intent.abandon(), INTENT_LIMIT);
  const open = new Set<Intent>();
  let abandoned = false;
  const leave = async (share: Intent): Promise<void> => {
    open.delete(share);
    if (open.size > 0) return;
    clearTimeout(limit);
    return abandoned ? intent.abandon() : intent.end();
  };
  while (open.size < count) {
    const share: Intent = {
      end: () => leave(share),
      abandon() {
        abandoned = true;
        void leave(share);
      },
    };
    open.add(share);
  }
  return [...open];
}
