// Lets a curator paint tissue types, shows what the scorer makes of the strokes, and applies them.
import { post } from "../requests.js";

const TINT = 0.38;
const POORLY_FOLLOWED = 0.8;
const find = (selector) => document.querySelector(selector);
const percent = (share) => `${Math.round(100 * share)}%`;

// The cohort's unapplied strokes, which all of this browser's tabs share.
function draftOf(key) {
  let unsaved = null; // Where the browser's storage is full or switched off.
  return {
    read() {
      try {
        return unsaved ?? JSON.parse(localStorage.getItem(key)) ?? [];
      } catch {
        return [];
      }
    },
    write(strokes) {
      try {
        localStorage.setItem(key, JSON.stringify(strokes));
        unsaved = null;
      } catch {
        unsaved = strokes;
      }
    },
    isAtRisk: () => Boolean(unsaved?.length),
  };
}

function drawStroke(context, { type, radius, points }) {
  context.beginPath();
  for (const [x, y] of [points[0], ...points]) context.lineTo(x, y);
  context.lineTo(points.at(-1)[0] + 0.01, points.at(-1)[1]); // A line of no length is not drawn.
  const { colour } = find(`[name=brush][value=${type}]`).dataset;
  Object.assign(context, { lineCap: "round", lineJoin: "round", lineWidth: 2 * radius, strokeStyle: "#fff" });
  context.stroke();
  Object.assign(context, { lineWidth: 1.5 * radius, strokeStyle: colour });
  context.stroke();
}

// Calls `keep` with each finished stroke.
function offerBrush(stage, keep) {
  const size = find("#brush-size");
  const type = () => find("[name=brush]:checked").value;
  const place = (position) => {
    const { x, y } = stage.pixelAt(position);
    return [x, y].map((value) => Math.round(10 * value) / 10);
  };
  let stroke = null;
  const handle = (name, respond) =>
    stage.viewer.addHandler(name, (event) => {
      respond(event);
      stage.paint();
    });

  handle("canvas-press", ({ position, originalEvent }) => {
    if (!type() || originalEvent.shiftKey) return;
    const radius = size.valueAsNumber / stage.image.viewportToImageZoom(stage.viewer.viewport.getZoom(true));
    stroke = { type: type(), radius: Number(radius.toPrecision(3)), points: [place(position)] };
  });
  handle("canvas-drag", (event) => {
    if (!stroke) return;
    event.preventDefaultAction = true;
    const [[x, y], [lastX, lastY]] = [place(event.position), stroke.points.at(-1)];
    if (Math.hypot(x - lastX, y - lastY) > stroke.radius / 3) stroke.points.push([x, y]);
  });
  let painted = false;
  handle("canvas-pinch", () => (stroke = null));
  handle("canvas-release", ({ originalEvent }) => {
    painted = Boolean(stroke);
    if (stroke && originalEvent.type !== "pointercancel") keep(stroke);
    stroke = null;
  });
  // Or a quick stroke would flick the image away, and two dabs would zoom.
  handle("canvas-drag-end", (event) => (event.preventDefaultAction = Boolean(stroke) || painted));
  handle("canvas-double-click", (event) => (event.preventDefaultAction = Boolean(type())));
  stage.painters.push((context) => stroke && drawStroke(context, stroke));

  const showCursor = () => stage.element.classList.toggle("outlining", Boolean(type()));
  for (const radio of document.querySelectorAll("[name=brush]")) radio.addEventListener("change", showCursor);
  for (const button of document.querySelectorAll("[data-resize]")) {
    button.addEventListener("click", () => size.stepUp(Number(button.dataset.resize)));
  }
  showCursor();
}

export function offerTeaching(stage, form) {
  const [core, draft] = [Number(form.dataset.core), draftOf(form.dataset.draft)];
  const applied = JSON.parse(find("#applied").textContent);
  const [lesson, elsewhere, refusal, submit] = ["#lesson", "#elsewhere", "#refusal", "#teach button"].map(find);
  const shown = [...document.querySelectorAll("[name=shown]")];
  let [strokes, maps, asking, applying] = [[], {}, false, false];

  function send(address, some) {
    const body = new FormData(form);
    body.append("strokes", JSON.stringify(some.map(({ core, type, radius, points }) => ({ core, type, radius, points }))));
    return post(address, body, "Markerlens is not answering.");
  }

  function say(text, isError = false) {
    lesson.textContent = text;
    lesson.classList.toggle("error", isError);
  }

  async function show({ before, after, shares, followed, version, elsewhere: [most] }) {
    const decode = (text) => createImageBitmap(new Blob([Uint8Array.from(atob(text), (byte) => byte.charCodeAt())]));
    maps = { before: await decode(before), after: await decode(after) };
    for (const row of document.querySelectorAll("#shares [data-type]")) {
      shares[row.dataset.type].forEach((share, index) => (row.cells[index + 1].textContent = percent(share)));
    }
    elsewhere.hidden = !most;
    if (most) {
      Object.assign(elsewhere.querySelector("a"), { textContent: most.name, href: most.page });
      elsewhere.querySelector("b").textContent = percent(most.changed);
    }
    stage.paint();
    if (version !== form.elements.seen.value) {
      say("The cohort’s scoring has changed since you opened this page. Reload it: your strokes are kept.", true);
    } else if (!strokes.length) say("These are the tissue types as the cohort is scored now.");
    else if (followed === null) say("This is what your strokes on other cores do to this one.");
    else {
      const advice = followed < POORLY_FOLLOWED ? " Look for strokes that cross into another type." : "";
      say(`The result follows ${percent(followed)} of what is painted here.${advice}`);
    }
  }

  // One request at a time: strokes that are painted meanwhile go in the next.
  async function preview() {
    if (asking) return;
    [asking, lesson.ariaBusy] = [true, "true"];
    for (let sent; sent !== strokes; ) {
      sent = strokes;
      if (sent.length) say("Learning…");
      try {
        await show(await send(form.dataset.preview, sent));
      } catch (error) {
        [maps.after, elsewhere.hidden] = [maps.before, true];
        for (const row of document.querySelectorAll("#shares [data-type]")) row.cells[2].textContent = "";
        stage.paint();
        say(`${error.message} ${sent.length ? "Your strokes are kept." : ""}`, true);
      }
    }
    [asking, lesson.ariaBusy] = [false, "false"];
  }

  function listCores() {
    const rows = [...Map.groupBy(strokes, (stroke) => stroke.core)].map(([id, own]) => {
      const row = find("#painted-core").content.cloneNode(true);
      Object.assign(row.querySelector("a"), { textContent: own[0].name, href: own[0].page });
      row.querySelector("small").textContent = own.length === 1 ? "1 stroke" : `${own.length} strokes`;
      row.querySelector("button").addEventListener("click", () => {
        if (confirm(`Erase your strokes on ${own[0].name}?`)) keep(draft.read().filter((stroke) => stroke.core !== id));
      });
      return row;
    });
    find("#painted").replaceChildren(...rows);
  }

  function refresh() {
    strokes = draft.read();
    submit.disabled = applying || !strokes.length;
    listCores();
    stage.paint();
    preview();
  }

  function keep(some) {
    draft.write(some);
    refusal.textContent = "";
    refresh();
  }

  function undo() {
    const all = draft.read();
    const last = all.findLastIndex((stroke) => stroke.core === core);
    if (last >= 0) keep(all.toSpliced(last, 1));
  }

  stage.painters.push((context) => {
    const [map, { x: width, y: height }] = [maps[find("[name=shown]:checked").value], stage.image.getContentSize()];
    context.globalAlpha = TINT;
    if (map) context.drawImage(map, 0, 0, width, height);
    for (const stroke of applied) drawStroke(context, stroke);
    context.globalAlpha = 0.9;
    for (const stroke of strokes) if (stroke.core === core) drawStroke(context, stroke);
  });
  offerBrush(stage, (stroke) => keep([...draft.read(), { ...stroke, core, name: form.dataset.name, page: location.pathname }]));

  for (const radio of shown) radio.addEventListener("change", () => stage.paint());
  find("#next-shown").addEventListener("click", () => shown[(shown.findIndex((radio) => radio.checked) + 1) % shown.length].click());
  find("#undo-stroke").addEventListener("click", undo);
  addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
    if (key === "z" && (ctrlKey || metaKey) && !target.matches("textarea, [type=search]")) undo();
  });
  addEventListener("storage", ({ key }) => key === form.dataset.draft && refresh());
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  addEventListener("online", refresh);
  addEventListener("beforeunload", (event) => draft.isAtRisk() && event.preventDefault());

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const sent = strokes;
    applying = submit.disabled = true;
    try {
      const { next } = await send(form.action, sent);
      const done = new Set(sent.map((stroke) => JSON.stringify(stroke)));
      draft.write(draft.read().filter((stroke) => !done.has(JSON.stringify(stroke))));
      location.assign(next);
    } catch (error) {
      refusal.textContent = `${error.message} Your strokes are kept, also if you reload the page.`;
      applying = submit.disabled = false;
    }
  });
  refresh();
}
