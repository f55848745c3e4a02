// A field: its channels are coloured and added up in the browser, so contrast follows the slider at once.
import { recallNumbers, remember } from "./address.js";
import { bitmap, json } from "./files.js";

const NAMES = { protein: "Protein", nucleus: "Nucleus", microtubules: "Microtubules", er: "ER" };
const colour = (shares) => `rgb(${shares.map((share) => Math.round(255 * share))})`;
const grey = (share) => colour([share, share, share]);

export async function showField(stage) {
  const { size, tints } = await json(`${stage.pictures}layout.json`);
  const roles = Object.keys(tints);
  const planes = await Promise.all(roles.map((role) => bitmap(`${stage.pictures}${role}.jpg`)));
  const channels = roles.map((role, index) => {
    const isOn = role !== "er" || !roles.includes("microtubules");
    return { plane: planes[index], tint: colour(tints[role]), ...controls(role, tints[role], isOn, stage) };
  });
  const scratch = document.createElement("canvas");
  stage.painters.push((context, zoom) => {
    const transform = context.getTransform();
    context.fillRect(0, 0, ...size);
    context.beginPath();
    context.rect(0, 0, ...size);
    context.clip();
    context.resetTransform();
    context.globalCompositeOperation = "lighter";
    const { width, height } = context.canvas;
    if (scratch.width !== width || scratch.height !== height) Object.assign(scratch, { width, height });
    for (const channel of channels.filter(({ shown }) => shown.checked)) {
      drawChannel(scratch.getContext("2d"), channel, transform, zoom);
      context.drawImage(scratch, 0, 0);
    }
  });
  // OpenSeadragon only pans and zooms here: at zero opacity it requests no tiles.
  await stage.open({ width: size[0], height: size[1], tileSize: 1024, getTileUrl: () => "" }, { opacity: 0 });
}

// Dodging by 1 - w divides by w. Burning by c maps v to 1 - (1 - v) / c. Together they window the plane.
function drawChannel(context, { plane, tint, black, white }, transform, zoom) {
  context.reset();
  context.setTransform(transform);
  context.imageSmoothingEnabled = zoom < 4;
  context.imageSmoothingQuality = "medium";
  context.drawImage(plane, 0, 0);
  const [low, high] = [black.value / 255, white.value / 255];
  const steps = [
    ["color-dodge", grey(1 - high), high < 1],
    ["color-burn", grey(1 - low / high), low > 0],
    ["multiply", tint, true],
  ];
  for (const [operation, fill] of steps.filter((step) => step[2])) {
    context.globalCompositeOperation = operation;
    context.fillStyle = fill;
    context.fillRect(0, 0, plane.width, plane.height);
  }
}

function controls(role, tint, isOn, stage) {
  const box = document.querySelector("#channel").content.firstElementChild.cloneNode(true);
  const [shown, black, white] = box.elements;
  box.querySelector("span").textContent = box.ariaLabel = NAMES[role];
  box.style.setProperty("--tint", colour(tint.map((share) => share / Math.max(...tint))));
  black.title = black.ariaLabel = `${NAMES[role]}: black point`;
  white.title = white.ariaLabel = `${NAMES[role]}: white point`;
  [shown.checked, black.value, white.value] = recallNumbers(role, 3) ?? [isOn, 0, 200];
  box.addEventListener("input", ({ target }) => {
    if (target === black) white.value = Math.max(white.value, black.valueAsNumber + 1);
    else black.value = Math.min(black.value, white.value - 1);
    black.style.zIndex = black.value > 128 ? 1 : 0; // Keeps the movable knob on top where the two meet.
    remember(role, [Number(shown.checked), black.value, white.value].join());
    stage.paint();
  });
  document.querySelector("#channels").append(box);
  return { shown, black, white };
}
