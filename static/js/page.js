// Runs on every page: keyboard shortcuts, confirmations, copy buttons, plot tooltips and htmx errors.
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

// Keeps empty filters out of the URL.
addEventListener("htmx:config:request", ({ detail }) => {
  const { body } = detail.ctx.request;
  for (const [name, value] of [...body]) if (value === "") body.delete(name);
});

const offline = document.querySelector("#offline");
let reloading = false;

// Another poll would restart the reload, so that a slow page would never arrive.
addEventListener("htmx:before:request", (event) => reloading && event.preventDefault());

addEventListener("htmx:after:request", (event) => {
  const { response, hx } = event.detail.ctx;
  reloading ||= Boolean(hx.refresh);
  offline.hidden = response.raw.ok;
  // htmx would swap in the error page, and show the failed request's URL.
  if (!response.raw.ok) event.preventDefault();
});

addEventListener("htmx:error", () => (offline.hidden = false));
