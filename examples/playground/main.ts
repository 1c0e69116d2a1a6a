import { type Batch, BloomFilter, type BloomOptions, lines } from "bloomery";
import { drawBits, tableOf } from "./bits.ts";
import { drawChart } from "./chart.ts";
import { byId, percent, show, size } from "./page.ts";
import { setUpRace } from "./race.ts";

const field = (id: string): HTMLInputElement => byId(id);

/** A filter cannot list its keys, so they are kept to fill a new one when the options change. */
let batches: Batch[] = [];
let samples = 0;
let filter: BloomFilter;
let table: Uint8Array;
let tableBefore: Uint8Array;

function options(): BloomOptions {
  return { capacity: +field("capacity").value, errorRate: +field("rate").value, grow: field("grow").checked };
}

/** A key's bits are those of a filter that holds it alone. Later stages have other sizes, so this fits only the first. */
function bitsOf(key: string): Uint8Array {
  const alone = BloomFilter.from([key], options());
  const bits = tableOf(alone);
  alone.dispose();
  return bits;
}

function render(): void {
  const { count, bytes, fill, currentErrorRate, stages } = filter.info();
  show("count", count.toLocaleString("en"));
  show("size", size(bytes));
  show("filled", percent(fill));
  show("current-rate", percent(currentErrorRate));

  const query = field("query").value;
  if (query === "") show("answer", "");
  else if (filter.contains(query)) show("answer", `“${query}” was probably added.`, "found");
  else show("answer", `“${query}” was certainly never added.`, "missing");
  drawBits(table, tableBefore, query !== "" && stages === 1 ? bitsOf(query) : undefined);
}

function rebuild(): void {
  filter?.dispose();
  filter = new BloomFilter(options());
  for (const batch of batches) filter.addMany(batch);
  table = tableBefore = tableOf(filter);
  drawChart(filter.info().errorRate);
  render();
}

/** @param source What to call the keys in the message. */
function add(keys: Batch, source: string): void {
  const flags = filter.addMany(keys);
  batches.push(keys);
  const fresh = flags.reduce((sum, flag) => sum + flag, 0);
  if (flags.length === 1) show("message", `${source}: ${fresh ? "new" : "probably there already"}.`);
  else show("message", `${source}: ${flags.length.toLocaleString("en")} keys, ${fresh.toLocaleString("en")} new.`);
  [tableBefore, table] = [table, tableOf(filter)];
  render();
}

function addTyped(keys: string[], source: string): void {
  add(keys, source);
  const recent = byId("recent");
  for (const key of keys) recent.prepend(Object.assign(document.createElement("li"), { textContent: key }));
  while (recent.children.length > 20) recent.lastElementChild?.remove();
}

async function addText(text: Blob, source: string): Promise<void> {
  try {
    const keys = lines(await text.arrayBuffer());
    // Counting reads every line, so that a bad one is refused before any is added.
    if (keys.size === 0) show("message", `${source} has no keys.`, "error");
    else add(keys, source);
  } catch (error) {
    show("message", `${source}: ${(error as Error).message}`, "error");
  }
}

async function addFiles(files: File[]): Promise<void> {
  for (const file of files) await addText(file, file.name);
}

function addSamples(): void {
  addTyped(
    Array.from({ length: 50 }, () => `user:${++samples}`),
    "Samples",
  );
}

byId("add-form").onsubmit = (event) => {
  event.preventDefault();
  addTyped([field("key").value], `“${field("key").value}”`);
  field("key").value = "";
};
byId("sample").onclick = addSamples;
byId("clear").onclick = () => {
  batches = [];
  samples = 0;
  byId("recent").replaceChildren();
  show("message", "");
  rebuild();
};
byId("download").onclick = () => {
  const href = URL.createObjectURL(new Blob([filter.export() as Uint8Array<ArrayBuffer>]));
  Object.assign(document.createElement("a"), { href, download: "playground.bloom" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
};
field("query").oninput = render;
for (const id of ["capacity", "rate", "grow"]) field(id).onchange = rebuild;
field("file").onchange = () => {
  addFiles([...(field("file").files ?? [])]);
  field("file").value = "";
};

// The whole page takes drops, since a file that misses the target would replace the page.
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const dropped = event.dataTransfer as DataTransfer;
  if (dropped.files.length > 0) addFiles([...dropped.files]);
  else addText(new Blob([dropped.getData("text/plain")]), "The dropped text");
};

rebuild();
setUpRace();
