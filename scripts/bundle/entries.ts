import { existsSync, readdirSync } from "node:fs";

export interface Entry {
  /** The name of its file in each folder of dist/. */
  name: string;
  source: string;
  /** What users import. */
  specifier: string;
}

export const CORE: Entry = { name: "index", source: "src/index.ts", specifier: "bloomery" };
export const COMMAND_SOURCE = "src/cli/index.ts";

/** The core, and each folder of src/ that has an index, other than the command. */
export const ENTRIES: Entry[] = [
  CORE,
  ...readdirSync("src")
    .map((name) => ({ name, source: `src/${name}/index.ts`, specifier: `bloomery/${name}` }))
    .filter(({ source }) => source !== COMMAND_SOURCE && existsSync(source)),
];
