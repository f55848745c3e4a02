// Keeps the view in the URL's fragment, so that a link shows what its sender saw.
const state = new URLSearchParams(location.hash.slice(1));

export const recall = (name) => state.get(name);

export function recallNumbers(name, count) {
  const numbers = (state.get(name) ?? "").split(",").map(parseFloat);
  return numbers.length === count && numbers.every(Number.isFinite) ? numbers : null;
}

let writing;

export function remember(name, value) {
  if (value === null) state.delete(name);
  else state.set(name, value);
  // Browsers limit how often the URL may be replaced.
  clearTimeout(writing);
  writing = setTimeout(() => history.replaceState(null, "", location.pathname + location.search + fragment()), 80);
}

export const fragment = () => (state.size ? `#${String(state).replaceAll("%2C", ",")}` : "");
