// Starts the page's viewers, and then fetches the next image of the queue.
import { fragment } from "./address.js";
import { showCells } from "./cells.js";
import { offerLayers, showCore } from "./core.js";
import { showField } from "./field.js";
import { preload } from "./files.js";
import { offerRegion } from "./region.js";
import { Stage } from "./stage.js";
import { offerTeaching } from "./teach.js";

const stages = [...document.querySelectorAll(".stage[data-pictures]")].map(
  (element, index) => new Stage(element, index ? "beside" : "view"),
);

function onClick(button, move) {
  button?.addEventListener("click", () => stages.forEach(({ viewer }) => move(viewer.viewport)));
}

for (const button of document.querySelectorAll("[data-zoom]")) {
  onClick(button, (viewport) => viewport.zoomBy(Number(button.dataset.zoom)).applyConstraints());
}
onClick(document.querySelector("#fit"), (viewport) => viewport.goHome());
document.querySelector("[data-keep-view]")?.addEventListener("click", ({ currentTarget }) => (currentTarget.hash = fragment()));

await Promise.all(
  stages.map((stage) =>
    stage.during("Loading…", async () => {
      await (stage.element.dataset.kind === "core" ? showCore : showField)(stage);
      if (stage.element.dataset.cells) await showCells(stage);
    }),
  ),
);
const cores = stages.filter((stage) => stage.image && stage.element.dataset.kind === "core");
if (cores.length && document.querySelector(".layers")) offerLayers(cores);
const region = document.querySelector("#region");
if (region && stages[0].image) offerRegion(stages[0], region);
const teach = document.querySelector("#teach");
if (teach && stages[0].image) offerTeaching(stages[0], teach);

const next = document.querySelector("[data-preload]");
// If this fails, the next image's own page will say why.
if (next) await preload(next.dataset.preload).catch(() => {});
