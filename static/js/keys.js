// A key clicks the element whose `data-key` names it. An open form (`data-mode`) takes priority.
const TEXT = "textarea, select, input:not([type=radio], [type=checkbox], [type=range])";

function keyed(scope, key) {
  return [...scope.querySelectorAll("[data-key]")].find(
    (element) => element.dataset.key === key && !element.closest("[hidden]"),
  );
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const { target } = event;
  const key = event.key === "=" ? "+" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const mode = document.querySelector("[data-mode]:not([hidden])");
  const picksReason = target.matches("[data-first]") && !target.value && /^\d$/.test(key);
  if (target.matches(TEXT) && key !== "Escape" && !picksReason) return;

  if (mode && key === "Enter" && !target.closest("a, button, summary")) {
    event.preventDefault();
    return event.repeat || mode.requestSubmit();
  }
  // While a form is open, only its keys and the viewer's work, so a stray key cannot decide or navigate.
  const scopes = mode ? [mode, document.querySelector(".toolbar")] : [document];
  const element = scopes.map((scope) => scope && keyed(scope, key)).find(Boolean);
  if (!element || (mode && element.matches("a"))) return;
  event.preventDefault();
  if (event.repeat && !element.matches("[data-zoom]")) return;
  if (element.matches(TEXT)) element.focus();
  else element.click();
});
