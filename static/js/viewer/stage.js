// One image that zooms and pans, with a scale bar and a canvas for whatever is drawn over it.
import { recallNumbers, remember } from "./address.js";

const { Point, Rect } = OpenSeadragon;
const LONGEST_BAR = 160;

export class Stage {
  painters = [];

  constructor(element, key) {
    Object.assign(this, { element, key, pictures: element.dataset.pictures });
    this.viewer = OpenSeadragon({
      element: element.querySelector(".canvas"),
      drawer: "canvas",
      showNavigationControl: false,
      animationTime: matchMedia("(prefers-reduced-motion)").matches ? 0 : 0.45,
      maxZoomPixelRatio: 6,
      minZoomImageRatio: 0.8,
      minPixelRatio: 0.3,
      visibilityRatio: 0.6,
      zoomPerScroll: 1.35,
      gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
    });
    this.drawing = Object.assign(document.createElement("canvas"), { className: "drawing" });
    element.querySelector(".canvas").after(this.drawing);
    this.viewer.canvas.setAttribute("role", "img");
    this.viewer.canvas.setAttribute("aria-label", "The image. Arrow keys pan it.");
    // Letters and digits belong to the page's own keys.
    for (const name of ["canvas-key", "canvas-key-press"]) {
      this.viewer.addHandler(name, (event) => (event.preventDefaultAction = !event.originalEvent.key.startsWith("Arrow")));
    }
  }

  async open(source, options = {}) {
    this.image = await this.add(source, options);
    this.viewer.viewport.goHome(true);
    const view = recallNumbers(this.key, 4);
    if (view?.[2] > 0 && view[3] > 0) {
      this.viewer.viewport.fitBounds(this.image.imageToViewportRectangle(new Rect(...view)), true);
    }
    for (const name of ["viewport-change", "after-resize"]) this.viewer.addHandler(name, () => this.paint());
    this.viewer.addHandler("animation-finish", () => this.rememberView());
    this.paint();
  }

  add(tileSource, options) {
    return new Promise((resolve, reject) => {
      this.viewer.addTiledImage({ tileSource, ...options, success: ({ item }) => resolve(item), error: reject });
    });
  }

  // Shows a note while the work runs, and its error if it fails.
  async during(note, work) {
    const line = this.element.querySelector(".stage-note");
    this.element.ariaBusy = "true";
    line.textContent = note;
    line.textContent = await work().then(() => "", (error) => error.message);
    this.element.ariaBusy = "false";
  }

  pixelAt(position) {
    return this.image.viewerElementToImageCoordinates(position);
  }

  // Painters draw in the image's pixels, and are given the screen pixels per image pixel.
  paint() {
    if (!this.image) return;
    const { drawing, image, viewer } = this;
    const corner = viewer.viewport.pixelFromPoint(new Point(0, 0), true);
    const zoom = image.viewportToImageZoom(viewer.viewport.getZoom(true));
    const [width, height] = [drawing.clientWidth, drawing.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (drawing.width !== width || drawing.height !== height) Object.assign(drawing, { width, height });
    const context = drawing.getContext("2d");
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.transform(zoom, 0, 0, zoom, corner.x, corner.y);
    for (const painter of this.painters) {
      context.save();
      painter(context, zoom);
      context.restore();
    }
    this.drawScaleBar(zoom);
  }

  drawScaleBar(zoom) {
    const pixelSize = parseFloat(this.element.dataset.pixelSize);
    if (!pixelSize) return;
    const longest = (LONGEST_BAR / zoom) * pixelSize;
    const power = 10 ** Math.floor(Math.log10(longest));
    const microns = Number(([5, 2, 1].find((step) => step * power <= longest) * power).toPrecision(1));
    const bar = this.element.querySelector(".scale-bar");
    bar.hidden = false;
    bar.firstChild.style.width = `${(microns / pixelSize) * zoom}px`;
    const length = microns < 1000 ? `${microns} µm` : `${microns / 1000} mm`;
    bar.firstChild.textContent = "estimated" in this.element.dataset ? `≈ ${length}` : length;
  }

  rememberView() {
    const { viewport } = this.viewer;
    const { x, y, width, height } = this.image.viewportToImageRectangle(viewport.getBounds());
    const isHome = viewport.getBounds().equals(viewport.getHomeBounds());
    remember(this.key, isHome ? null : [x, y, width, height].map(Math.round).join());
  }
}
