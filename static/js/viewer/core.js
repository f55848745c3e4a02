// A core, and the layers that show how it was scored.
import { recall, remember } from "./address.js";
import { bitmap, json } from "./files.js";

async function pyramid({ pictures }, small, full) {
  const { size, preview } = await json(`${pictures}layout.json`);
  const levels = [...(preview[0] < size[0] ? [[small, ...preview]] : []), [full, ...size]];
  return {
    type: "legacy-image-pyramid",
    levels: levels.map(([name, width, height]) => ({ url: `${pictures}${name}.jpg`, width, height })),
  };
}

export async function showCore(stage) {
  await stage.open(await pyramid(stage, "preview", "original"));
  await new Promise((drawn) => stage.image.whenFullyLoaded(drawn));
}

function layersOf(stage) {
  const loaded = new Map();
  let wanted;

  async function load(name) {
    await bitmap(`${stage.pictures}${name}-preview.jpg`); // Unlike the viewer, this says why a layer fails.
    const item = await stage.add(await pyramid(stage, `${name}-preview`, name), { opacity: 0, preload: true });
    await new Promise((drawn) => item.whenFullyLoaded(drawn));
    return item;
  }

  return (name) =>
    stage.during("Drawing this layer…", async () => {
      wanted = name;
      if (name !== "original" && !loaded.has(name)) loaded.set(name, load(name));
      const { world } = stage.viewer;
      const item = await loaded.get(name)?.catch((error) => {
        loaded.delete(name); // So that choosing it again tries again.
        throw error;
      });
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
  const warmUp = () => stages.forEach(({ pictures }) => fetch(`${pictures}dab-preview.jpg`, { priority: "low" }));
  document.querySelector(".layers").addEventListener("pointerenter", warmUp, { once: true });
  const early = radios.slice(1).find((radio) => radio.checked || radio.value === recall("layer"));
  if (early) choose(early);
}
