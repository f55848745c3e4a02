// Opens and closes the review panel's forms, and shows the level that two grades give.
const openers = [...document.querySelectorAll(".decide [aria-controls]")];
const formOf = (opener) => document.getElementById(opener.getAttribute("aria-controls"));

function show(chosen) {
  for (const opener of openers) {
    const form = formOf(opener);
    form.hidden = opener !== chosen;
    opener.setAttribute("aria-expanded", !form.hidden);
    form.dispatchEvent(new Event("toggled"));
    if (!form.hidden) (form.querySelector("[data-first]") ?? form).focus({ preventScroll: true });
  }
}

for (const opener of openers) {
  opener.addEventListener("click", () => show(formOf(opener).hidden ? opener : null));
  formOf(opener).addEventListener("reset", () => {
    show(null);
    opener.focus();
  });
}

for (const button of document.querySelectorAll("[data-reason]")) {
  button.addEventListener("click", () => {
    button.form.elements.reason.value = button.dataset.reason;
    button.form.elements.reason.focus();
  });
}

const derived = document.querySelector("#derived-level");
if (derived) {
  const levels = JSON.parse(document.querySelector("#level-table").textContent);
  const form = derived.closest("form");
  const { intensity, quantity, location } = form.elements;
  const update = () => {
    const level = levels[intensity.value]?.[quantity.value] ?? "";
    derived.textContent = level.replace("_", " ");
    derived.dataset.level = level;
  };
  form.addEventListener("change", ({ target }) => {
    if (target.value === "negative") [quantity.value, location.value] = ["none", "none"];
    else if (target.name === "intensity" && quantity.value === "none") quantity[0].checked = false;
    if (target.name === "intensity" && target.value !== "negative" && location.value === "none") {
      location[location.length - 1].checked = false; // A stained core needs a location.
    }
    update();
  });
  form.addEventListener("toggled", update);
  update();
}

for (const box of document.querySelectorAll("[name=locations]")) {
  const [first] = box.form.elements.locations;
  const check = () => first.setCustomValidity(new FormData(box.form).has("locations") ? "" : "Tick a location.");
  box.addEventListener("change", check);
  if (box === first) {
    box.form.addEventListener("toggled", check);
    check();
  }
}
