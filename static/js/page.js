// What every page does: keys, confirmations, copying, plot tips, and noticing a lost server.
import "./keys.js";
import "./plots.js";

let leaving = false;
addEventListener("pageshow", () => (leaving = false));

addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  // A second press must not send a decision twice.
  if (leaving || (form.dataset.confirm && !confirm(form.dataset.confirm))) return event.preventDefault();
  leaving = true;
  setTimeout(() => (leaving = false), 5000);
});

addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  const button = target.closest("[data-copy]");
  if (!button) return;
  const text = button.dataset.copy ? document.querySelector(button.dataset.copy).textContent : location.href;
  // Browsers offer the clipboard only over HTTPS and on this machine.
  if (!navigator.clipboard) return prompt("Copy this:", text);
  await navigator.clipboard.writeText(text);
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
});

addEventListener("htmx:configRequest", ({ detail }) => {
  for (const [name, value] of [...detail.formData]) if (value === "") detail.formData.delete(name);
});

addEventListener("htmx:afterSwap", () => document.querySelector("[data-reload]") && location.reload());

const offline = document.querySelector("#offline");
for (const [name, hidden] of [["sendError", false], ["responseError", false], ["afterSwap", true]]) {
  addEventListener(`htmx:${name}`, () => (offline.hidden = hidden));
}
