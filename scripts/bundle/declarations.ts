// Keeps the declarations that the public names need. A module's other exports are internal, and
// would make users' compilers ask for Node or DOM types. The bundlers of declarations need
// TypeScript 6 or Node 22, but what tsc emits is regular enough to read by lines.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** tsc starts each statement, or its doc comment, in the first column. */
const STATEMENT_START = /(?<!\*\/)\n(?=[/a-z])/;
const DECLARATION = /^(?:(?:export|declare|abstract) )*(?:class|const|let|function|interface|type|enum) (\w+)/;
const NAME_LIST = /^((?:import|export) (?:type )?{)(.*)(}(?: from "(.+)")?;)$/;
const OTHER_IMPORT = /"(\.[^"]+\.[jt]s)"(?:\)\.(\w+))?/g;

/** Without a name, all of the module. Without a path, the module that needs it. */
type Need = [name: string | undefined, path?: string | undefined];

interface Statement {
  text: string;
  /** The name that it brings into scope or exports. A statement without one is always kept. */
  name?: string | undefined;
  needs: Need[];
  kept?: boolean;
}

/** An import or export of several names becomes one statement for each. */
function parse(text: string): Statement[] {
  const code = text.replace(/\/\*\*[\s\S]*?\*\/\s*/g, "").trim();
  const [, opening, list, closing, path] = NAME_LIST.exec(code) ?? [];
  if (list) {
    return list.split(",").map((item) => {
      const [original, alias = original] = item.replace(/^\s*(type )?|\s*$/g, "").split(" as ");
      const needs: Need[] = path && !path.startsWith(".") ? [] : [[original, path]];
      return { text: `${opening} ${item.trim()} ${closing}`, name: alias, needs };
    });
  }
  // Words before a colon or a bracket name members and parameters, not types.
  const local = Array.from(code.matchAll(/\b\w+\b(?!\??[:(])/g), ([word]): Need => [word]);
  const imported = Array.from(code.matchAll(OTHER_IMPORT), ([, path, name]): Need => [name, path]);
  return [{ text, name: DECLARATION.exec(code)?.[1], needs: [...local, ...imported] }];
}

/** The text of each module that `entries` need. Modules are paths under `folder`, without an extension. */
export function publicDeclarations(folder: string, entries: string[]): Map<string, string> {
  const modules = new Map<string, Statement[]>();

  function keep(module: string, wanted?: string): void {
    if (!modules.has(module)) {
      modules.set(module, readFileSync(`${folder}/${module}.d.ts`, "utf8").split(STATEMENT_START).flatMap(parse));
    }
    for (const statement of modules.get(module) ?? []) {
      if (statement.kept || (wanted && statement.name && statement.name !== wanted)) continue;
      statement.kept = true;
      for (const [name, path] of statement.needs) {
        keep(path ? join(dirname(module), path.replace(/\.[jt]s$/, "")) : module, name);
      }
    }
  }

  for (const entry of entries) keep(entry);
  const keptText = (statements: Statement[]): string =>
    statements.flatMap(({ kept, text }) => (kept ? `${text.trimEnd()}\n` : [])).join("");
  return new Map([...modules].map(([module, statements]) => [module, keptText(statements)]));
}
