import type { Ident } from "../ids.ts";
import type { Screen } from "./screen.ts";

/** One id has endless spellings, so beyond this many in memory the rest are a flood like any other. */
const MAX_SPELLINGS = 8;

function familyIdent({ family }: Ident): Ident {
  return { id: family, text: family, family };
}

/** Lets "007" pass a filter that holds 7, since the database may find a row for it. */
export class FamilyScreen implements Screen {
  readonly #inner: Screen;
  readonly #countSpellings: (family: string) => number;

  constructor(inner: Screen, countSpellings: (family: string) => number) {
    this.#inner = inner;
    this.#countSpellings = countSpellings;
  }

  get isTrusted(): boolean {
    return this.#inner.isTrusted;
  }

  peek(ident: Ident): boolean | undefined {
    const maybe = this.#inner.peek(ident);
    return maybe === false && this.#mayPassAsFamily(ident) ? this.#inner.peek(familyIdent(ident)) : maybe;
  }

  async check(idents: readonly Ident[]): Promise<(boolean | undefined)[]> {
    const asFamily = idents.map((ident) => this.#mayPassAsFamily(ident));
    const answers = await this.#inner.check([...idents, ...idents.filter((_, at) => asFamily[at]).map(familyIdent)]);
    let next = idents.length;
    return asFamily.map((asked, at) => {
      const family = asked && answers[next++];
      return answers[at] === false ? family : answers[at];
    });
  }

  async found(ident: Ident): Promise<void> {
    const isKnownFamily = ident.text !== ident.family && this.#inner.peek(familyIdent(ident)) === true;
    if (!isKnownFamily) await this.#inner.found(ident);
  }

  deleted(text: string): void {
    this.#inner.deleted?.(text);
  }

  #mayPassAsFamily({ text, family }: Ident): boolean {
    return text !== family && this.#countSpellings(family) < MAX_SPELLINGS;
  }
}
