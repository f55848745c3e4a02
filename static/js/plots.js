// Shows a mark's tooltip without delay, and highlights a protein in both its plot and its table.
const tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });
document.body.append(tip);

function point({ target }) {
  for (const old of document.querySelectorAll(".pointed")) old.classList.remove("pointed");
  const mark = target.closest?.(".plot a");
  const address = mark?.getAttribute("href") ?? target.closest?.("[data-plotted]")?.dataset.plotted;
  if (address) {
    const selector = `.plot a[href="${CSS.escape(address)}"], [data-plotted="${CSS.escape(address)}"]`;
    for (const match of document.querySelectorAll(selector)) match.classList.add("pointed");
  }
  tip.hidden = !mark;
  if (!mark) return;
  // The title becomes a label, or the browser would show its own tooltip on top of this one.
  const title = mark.querySelector("title");
  if (title) mark.setAttribute("aria-label", title.textContent);
  title?.remove();
  const box = mark.getBoundingClientRect();
  tip.textContent = mark.getAttribute("aria-label");
  Object.assign(tip.style, { left: `${box.left + box.width / 2}px`, top: `${box.top}px` });
}

addEventListener("pointerover", point);
addEventListener("focusin", point);
