// Keys saved with a table's decoration would go into a filter without a word, and never be found.

/** Signs that mean something only when every line shows them. */
const DECORATIONS: [pattern: RegExp, sign: string][] = [
  [/^".*"[,;\t]*$/, "are in quotes"],
  [/[,;\t]$/, "end in a separator"],
  [/^-?\d+\.0+$/, "are whole numbers with a decimal point"],
  [/^ | $|^[|+].*[|+]$|^[-+]+$|^\(\d+ rows?\)$/, "are padded"],
];

const EXPORT_BARE_KEYS = "Export one bare key per line (psql -At, mysql -N, cut -d, -f1)";

function refuse(sign: string, example: string, cure = EXPORT_BARE_KEYS): never {
  throw new Error(
    `The lines ${sign}, such as ${JSON.stringify(example.slice(0, 60))}. ` +
      `${cure}, or pass --verbatim if these are the keys`,
  );
}

/** The form in which most block lists are published. */
const HOSTS_ROW = /^(0\.0\.0\.0|127\.0\.0\.1)\s+[\w-]+\.[\w.-]*[a-z]\s*(#.*)?$/i;
const SEPARATOR = /[,;\t]/;
const COLUMN_NAMES = /^[\p{L}_ "]+([,;\t][\p{L}_ "]+)+$/u;

/** Names above columns of values, which shows a table even in a pipe. */
function isHeader(first: string, rows: string[]): boolean {
  const columns = first.split(SEPARATOR).length;
  return (
    COLUMN_NAMES.test(first) && rows.every((row) => row.split(SEPARATOR).length >= columns && !COLUMN_NAMES.test(row))
  );
}

/** Judges a file by its first keys. The very first may be a header in another style, and is left out. */
export function checkBareKeys(fileName: string, [first = "", ...rows]: string[]): void {
  for (const [pattern, sign] of rows.length >= 2 ? DECORATIONS : []) {
    if (rows.every((row) => pattern.test(row))) refuse(sign, rows[0] as string);
  }
  const [host, another] = rows.filter((row) => HOSTS_ROW.test(row));
  if (host && another) refuse("are those of a hosts file", host, "Cut out the names (awk '!/^#/ { print $2 }')");
  const isTable = /\.[ct]sv$/i.test(fileName) || (rows.length >= 2 && isHeader(first, rows));
  const tableRow = isTable && rows.find((row) => row.startsWith('"') || SEPARATOR.test(row));
  if (tableRow) refuse("have columns or quotes", tableRow);
}
