// Lets a curator outline the part of a core that counts: freehand by dragging, or corner by corner.
import { fragment, remember } from "./address.js";

const CLOSING_DISTANCE = 12;

export function offerRegion(stage, form) {
  let rings = [];
  let unfinished = null; // The ring whose corners are being clicked.
  let pressed, dragged;
  const isOn = () => !form.hidden;
  const corner = (position) => {
    const { x, y } = stage.pixelAt(position);
    return [Math.round(x), Math.round(y)];
  };
  const start = (position) => rings[rings.push([corner(position)]) - 1];
  const handle = (name, respond) =>
    stage.viewer.addHandler(name, (event) => {
      if (!isOn()) return;
      event.preventDefaultAction = true;
      respond(event);
      stage.paint();
    });

  handle("canvas-drag", ({ position, delta }) => {
    if (position.distanceTo(pressed) < 5 && !dragged) return; // A click may move the pointer a little.
    dragged ??= unfinished ?? start(position.minus(delta));
    dragged.push(corner(position));
  });
  handle("canvas-press", ({ position }) => ([pressed, dragged] = [position, null]));
  handle("canvas-drag-end", () => dragged && (unfinished = null));
  handle("canvas-double-click", () => (unfinished = null));
  handle("canvas-click", ({ position }) => {
    if (dragged) return;
    const first = unfinished && stage.image.imageToViewerElementCoordinates(new OpenSeadragon.Point(...unfinished[0]));
    if (!unfinished) unfinished = start(position);
    else if (unfinished.length > 2 && first.distanceTo(position) < CLOSING_DISTANCE) unfinished = null;
    else unfinished.push(corner(position));
  });

  stage.painters.push((context, zoom) => {
    Object.assign(context, { fillStyle: "#1597a030", strokeStyle: "#0b6e75", lineWidth: 2.5 / zoom, lineJoin: "round" });
    for (const ring of rings) {
      context.beginPath();
      for (const [x, y] of ring) context.lineTo(x, y);
      if (ring === unfinished) context.strokeRect(ring[0][0] - 3 / zoom, ring[0][1] - 3 / zoom, 6 / zoom, 6 / zoom);
      else context.closePath();
      context.fill();
      context.stroke();
    }
  });

  function keep(some) {
    [rings, unfinished] = [some, null];
    stage.element.classList.toggle("outlining", isOn());
    stage.paint();
  }

  form.addEventListener("toggled", () => keep([]));
  form.querySelector("#erase").addEventListener("click", () => keep(rings.slice(0, -1)));
  form.addEventListener("submit", () => {
    const closed = rings.filter((ring) => ring.length > 2);
    // Stray clicks alone are sent as they are, to be rejected: an empty list would remove the region.
    form.elements.outlines.value = JSON.stringify(closed.length ? closed : rings);
    remember("layer", "tissue");
    form.action = new URL(fragment(), form.action); // The redirect keeps the fragment, and so the view.
  });
  keep([]);
}
