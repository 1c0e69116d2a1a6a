// Puts a guard together.
import type { Key } from "../keys/key.ts";
import { Flights } from "./cache/flights.ts";
import { LocalCache } from "./cache/local-cache.ts";
import type { Coordinator, Listener } from "./coordinator.ts";
import { Gate } from "./database/gate.ts";
import { FamilyScreen } from "./filter/family-screen.ts";
import { ForeignScreen } from "./filter/foreign-screen.ts";
import { OwnScreen } from "./filter/own-screen.ts";
import { respelledScan } from "./filter/scan.ts";
import type { Screen } from "./filter/screen.ts";
import { Upkeep } from "./filter/upkeep.ts";
import { InProcessCoordinator } from "./in-process.ts";
import { Monitor } from "./monitor.ts";
import { Outbox } from "./outbox.ts";
import { connectRedis } from "./redis/coordinator.ts";
import type { RowStore } from "./redis/row-store.ts";
import type { Remote } from "./remote.ts";
import type { Settings } from "./settings.ts";

export interface Parts<Row, Id extends Key> {
  settings: Settings<Row, Id>;
  monitor: Monitor;
  local: LocalCache<Row>;
  flights: Flights<Row, Id>;
  gate: Gate;
  coordinator: Coordinator;
  outbox: Outbox;
  store: RowStore<Row> | undefined;
  redis: Remote | undefined;
  screen: Screen | undefined;
  upkeep: Upkeep | undefined;
}

export function assemble<Row, Id extends Key>(settings: Settings<Row, Id>): Parts<Row, Id> {
  const { keys, normalize, filter, redis: client } = settings;
  const monitor = new Monitor(settings);
  const local = new LocalCache<Row>(settings.maxRows);
  const flights = new Flights<Row, Id>();
  const listener: Listener = {
    forget(family) {
      local.forget(family);
      flights.revoke(family);
    },
    forgetAll() {
      local.clear();
      flights.revokeAll();
    },
  };
  const { coordinator, store, redis } =
    client === undefined
      ? { coordinator: new InProcessCoordinator(listener), store: undefined, redis: undefined }
      : connectRedis(client, settings, listener, monitor);

  const foreign = filter && new ForeignScreen(filter, settings.redisTimeout, coordinator, monitor);
  let screen: Screen | undefined = foreign;
  let upkeep: Upkeep | undefined;
  if (keys) {
    const own = new OwnScreen(coordinator, monitor, () => upkeep?.check());
    upkeep = new Upkeep(respelledScan(keys, normalize), settings, coordinator, monitor);
    upkeep.onCheck = () => own.review();
    screen = own;
  }
  screen &&= new FamilyScreen(screen, (family) => local.spellings.count(family) + flights.spellings.count(family));
  const outbox = new Outbox({ coordinator, foreign, listener, monitor, timeout: settings.timeout });
  const gate = new Gate(settings, monitor);
  return { settings, monitor, local, flights, gate, coordinator, outbox, store, redis, screen, upkeep };
}
