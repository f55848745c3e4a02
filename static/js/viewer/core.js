// A core, and the layers that show how it was scored.
import { recall, remember } from "./address.js";
import { bitmap, json } from "./files.js";

const pyramid = (...levels) => ({
  type: "legacy-image-pyramid",
  levels: levels.map(([url, width, height]) => ({ url, width, height })),
});

export async function showCore(stage) {
  const { size, preview } = await json(`${stage.pictures}layout.json`);
  const smaller = preview[0] < size[0] ? [[`${stage.pictures}preview.jpg`, ...preview]] : [];
  await stage.open(pyramid(...smaller, [`${stage.pictures}original.jpg`, ...size]));
  await new Promise((drawn) => stage.image.whenFullyLoaded(drawn));
}

function layersOf(stage) {
  const loaded = new Map();
  let wanted;

  async function load(name) {
    const address = `${stage.pictures}${name}.jpg`;
    const { width, height } = await bitmap(address);
    const item = await stage.add(pyramid([address, width, height]), { opacity: 0, preload: true });
    await new Promise((drawn) => item.whenFullyLoaded(drawn));
    return item;
  }

  return (name) =>
    stage.during("Drawing this layer…", async () => {
      wanted = name;
      if (name !== "original" && !loaded.has(name)) loaded.set(name, load(name));
      const { world } = stage.viewer;
      const item = await loaded.get(name);
      if (wanted !== name) return;
      for (let index = 1; index < world.getItemCount(); index++) {
        world.getItemAt(index).setOpacity(Number(world.getItemAt(index) === item));
      }
    });
}

export function offerLayers(stages) {
  const radios = [...document.querySelectorAll("[name=layer]")];
  const switchers = stages.map(layersOf);

  function choose(radio) {
    radio.checked = true;
    remember("layer", radio === radios[0] ? null : radio.value);
    for (const legend of document.querySelectorAll(".legend")) legend.hidden = legend.dataset.layer !== radio.value;
    for (const show of switchers) show(radio.value);
  }

  for (const radio of radios) radio.addEventListener("change", () => choose(radio));
  document.querySelector("#next-layer").addEventListener("click", () => {
    choose(radios[(radios.findIndex((radio) => radio.checked) + 1) % radios.length]);
  });
  // The server draws all the layers together, so it can start as the pointer comes near.
  const warmUp = () => stages.forEach(({ pictures }) => fetch(`${pictures}dab.jpg`, { priority: "low" }));
  document.querySelector(".layers").addEventListener("pointerenter", warmUp, { once: true });
  const early = radios.slice(1).find((radio) => radio.checked || radio.value === recall("layer"));
  if (early) choose(early);
}
