// A field's cell outlines, and the probabilities of the cell that is clicked.
import { recall, remember } from "./address.js";
import { json } from "./files.js";

const SPELLINGS = { er: "ER" };
const percent = (share) => `${Math.round(100 * share)}%`;

function pathOf({ type, coordinates }) {
  const path = new Path2D();
  for (const ring of type === "Polygon" ? coordinates : coordinates.flat()) {
    ring.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
  }
  return path;
}

function describe(cell) {
  const section = document.querySelector("#cell");
  if (!section) return;
  section.hidden = !cell;
  if (!cell) return;
  const area = Object.assign(document.createElement("small"), { textContent: `${Math.round(cell.area_um2)} µm²` });
  section.querySelector("h2").replaceChildren(`Cell ${cell.label} `, area);
  const shares = Object.entries(cell).filter(([name]) => name.startsWith("p_"));
  const highest = Math.max(...shares.map(([, share]) => share));
  const rows = shares.map(([key, share]) => {
    const row = section.querySelector("template").content.firstElementChild.cloneNode(true);
    const name = key.slice(2);
    row.classList.toggle("called", share === highest);
    row.querySelector("dt").textContent = SPELLINGS[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
    row.querySelector("rect").setAttribute("width", percent(share));
    row.querySelector("span").textContent = percent(share);
    return row;
  });
  section.querySelector("dl").replaceChildren(...rows);
}

export async function showCells(stage) {
  const { features } = await json(stage.element.dataset.cells);
  const cells = features.map(({ geometry, properties }) => ({ ...properties.measurements, path: pathOf(geometry) }));
  const toggle = document.querySelector("#outlines");
  const probe = document.createElement("canvas").getContext("2d");
  let selected;

  function cellAt(position) {
    const { x, y } = stage.pixelAt(position);
    return cells.find(({ path }) => probe.isPointInPath(path, x, y, "evenodd"));
  }

  function select(cell) {
    selected = cell;
    remember("cell", cell?.label ?? null);
    describe(cell);
    stage.paint();
  }

  stage.painters.push((context, zoom) => {
    Object.assign(context, { strokeStyle: "#ffffff90", lineWidth: 1 / zoom, lineJoin: "round" });
    if (toggle.checked) for (const { path } of cells) context.stroke(path);
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 3 / zoom });
    if (selected) context.stroke(selected.path);
  });
  if (recall("outlines") === "0") toggle.checked = false;
  toggle.addEventListener("change", () => {
    remember("outlines", toggle.checked ? null : "0");
    stage.paint();
  });
  stage.viewer.addHandler("canvas-click", ({ quick, position }) => quick && select(cellAt(position)));
  stage.element.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    stage.element.classList.toggle("over-cell", Boolean(cellAt(new OpenSeadragon.Point(offsetX, offsetY))));
  });
  document.querySelector("#next-cell").addEventListener("click", () => select(cells[cells.indexOf(selected) + 1]));
  select(cells.find(({ label }) => String(label) === recall("cell")));
}
