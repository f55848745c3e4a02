// Gathers dropped files, shows the server's dry run, and then sends them in parts.
import { post } from "./requests.js";

const PART = { bytes: 64 * 2 ** 20, files: 200 };
const CHECKED_WHOLE = { bytes: 256 * 2 ** 20, files: 2000 };

const form = document.querySelector("#upload");
const [drop, chosen, report, bar] = ["#drop", "#chosen", "#dry-run", "progress"].map((s) => form.querySelector(s));
const tableEndings = form.dataset.tables.split(" ");
const files = new Map(); // By path.
let checks = 0;
let storing = false;

const isTable = (path) => tableEndings.some((ending) => path.toLowerCase().endsWith(ending));
const mayHoldSheet = ([path]) => isTable(path) || /\.zip$/i.test(path);
const bytesOf = (entries) => entries.reduce((sum, [, file]) => sum + file.size, 0);
const fits = (entries, limit) => entries.length <= limit.files && bytesOf(entries) <= limit.bytes;

function send(address, entries = [], names = []) {
  const body = new FormData(form);
  for (const [path, file] of entries) {
    body.append("files", file);
    body.append("paths", path);
  }
  body.append("names", names.join("\n"));
  return post(address, body, "The files could not be sent. If one has changed since you chose it, add it again.");
}

function showMessage(text, kind = "") {
  report.replaceChildren(Object.assign(document.createElement("p"), { className: `message ${kind}`, textContent: text }));
}

async function check() {
  const entries = [...files];
  const turn = ++checks;
  const count = entries.length === 1 ? "1 file" : `${entries.length} files`;
  chosen.hidden = !entries.length;
  chosen.firstChild.textContent = `${count}, ${(bytesOf(entries) / 2 ** 20).toFixed(1)} MB`;
  if (!entries.length) return report.replaceChildren();
  showMessage("Checking…");
  const whole = fits(entries, CHECKED_WHOLE);
  const sent = whole ? entries : entries.filter(mayHoldSheet);
  const names = whole ? [] : entries.filter((entry) => !mayHoldSheet(entry)).map(([path]) => path);
  try {
    const answer = await send(form.dataset.check, sent, names);
    if (turn === checks) report.innerHTML = answer.report; // The server escapes it.
  } catch (error) {
    if (turn === checks) showMessage(error.message, "error");
  }
}

function* partsOf(entries) {
  let part = [];
  for (const entry of entries) {
    if (part.length && !fits([...part, entry], PART)) yield part.splice(0);
    part.push(entry);
  }
  if (part.length) yield part;
}

async function store() {
  const entries = [...files];
  const first = entries.filter(mayHoldSheet);
  showMessage("Sending the files. Keep this page open.");
  Object.assign(bar, { hidden: false, max: bytesOf(entries), value: 0 });
  const steps = await send(form.dataset.start, first);
  bar.value = bytesOf(first);
  for (const part of partsOf(entries.filter((entry) => !mayHoldSheet(entry)))) {
    await send(steps.files, part);
    bar.value += bytesOf(part);
  }
  return (await send(steps.submit)).batch;
}

function add(entries) {
  if (storing) return;
  // A new sheet replaces the one before, whatever its name.
  const tables = entries.filter(([path]) => isTable(path));
  if (tables.length) for (const path of files.keys()) if (isTable(path)) files.delete(path);
  for (const [path, file] of entries) files.set(path, file);
  check();
}

async function* filesIn(entry) {
  if (entry.isFile) return yield [entry.fullPath.slice(1), await new Promise((done, fail) => entry.file(done, fail))];
  const reader = entry.createReader();
  for (let children; (children = await new Promise((done, fail) => reader.readEntries(done, fail))).length; ) {
    for (const child of children) yield* filesIn(child);
  }
}

for (const input of form.querySelectorAll("[type=file]")) {
  input.addEventListener("change", () => {
    add([...input.files].map((file) => [file.webkitRelativePath || file.name, file]));
    input.value = "";
  });
}
addEventListener("dragover", (event) => {
  event.preventDefault();
  drop.classList.add("over");
});
addEventListener("dragleave", () => drop.classList.remove("over"));
addEventListener("drop", async (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const found = [];
  for (const [entry, file] of items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
    if (entry) for await (const one of filesIn(entry)) found.push(one);
    else found.push([file.name, file]);
  }
  add(found);
});
let typing;
form.elements.cohort.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => storing || check(), 700);
});
form.addEventListener("reset", () => {
  files.clear();
  check();
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (storing || !report.querySelector("button")) return;
  storing = true;
  try {
    const batch = await store();
    storing = false;
    location.assign(batch);
  } catch (error) {
    [storing, bar.hidden] = [false, true];
    showMessage(error.message, "error");
  }
});
addEventListener("beforeunload", (event) => storing && event.preventDefault());
