import type { Ident } from "../ids.ts";

/** The guard's own filter or a foreign one, as the read path sees it. */
export interface Screen {
  /** False for "absent", true for "maybe", and undefined when only `check` can tell. */
  peek(ident: Ident): boolean | undefined;
  /** `peek` for ids that it could not answer. Here undefined means that the filter is no help. Never rejects. */
  check(idents: readonly Ident[]): Promise<(boolean | undefined)[]>;
  /** Whether a "maybe" is the filter's own answer, and not the result of doubt. */
  readonly isTrusted: boolean;
  /** The database has a row for an id that the filter rejected. Never rejects. */
  found(ident: Ident): Promise<void>;
  deleted?(text: string): void;
}
