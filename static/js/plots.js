// Names the mark under the pointer at once, and lights up a protein in both its plot and its table.
const tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });
document.body.append(tip);

function point({ target }) {
  for (const lit of document.querySelectorAll(".pointed")) lit.classList.remove("pointed");
  const mark = target.closest?.(".plot a");
  const address = mark?.getAttribute("href") ?? target.closest?.("[data-plotted]")?.dataset.plotted;
  if (address) {
    const twins = `.plot a[href="${CSS.escape(address)}"], [data-plotted="${CSS.escape(address)}"]`;
    for (const twin of document.querySelectorAll(twins)) twin.classList.add("pointed");
  }
  tip.hidden = !mark;
  if (!mark) return;
  const box = mark.getBoundingClientRect();
  tip.textContent = mark.getAttribute("aria-label");
  Object.assign(tip.style, { left: `${box.left + box.width / 2}px`, top: `${box.top}px` });
}

addEventListener("pointerover", point);
addEventListener("focusin", point);

// The titles become labels, or the browser would show its own tip on top of this one.
addEventListener("htmx:afterSwap", ({ target }) => {
  for (const title of target.querySelectorAll(".plot a title")) {
    title.closest("a").setAttribute("aria-label", title.textContent);
    title.remove();
  }
});
