// Only one page of rows is ever in the document, which keeps a large table fast.
(() => {
  const MAX_PRINTED_ROWS = 500;
  const byId = (id) => document.getElementById(id);
  const { columns, rows, page_rows: pageRows } = JSON.parse(byId("table-data").textContent);
  const headings = [...byId("results").tHead.rows[0].cells];
  const collator = new Intl.Collator("en", { numeric: true });
  let matches = rows;
  let first = 0;

  function make(tag, properties, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  }

  function drawRow(row) {
    const cells = row.cells.map(([text, smallPrint], place) => {
      const kind = columns[place][1];
      const main = kind === "protein" && row.anchor ? make("a", { href: row.anchor }, text) : make("span", {}, text);
      return make("td", { className: kind }, main, make("small", {}, smallPrint));
    });
    return make("tr", { className: row.call }, ...cells);
  }

  function showFrom(start, count = pageRows) {
    first = start;
    const page = matches.slice(first, first + count);
    const [from, to, total] = [first + 1, first + page.length, matches.length].map((n) => n.toLocaleString("en"));
    byId("results").tBodies[0].replaceChildren(...page.map(drawRow));
    byId("shown").textContent = page.length ? `Rows ${from} to ${to} of ${total}.` : "No protein matches.";
    byId("previous").disabled = first === 0;
    byId("next").disabled = first + pageRows >= matches.length;
  }

  function searchText(row) {
    row.text ??= row.cells.slice(1, 4).map(([text, small]) => `${text} ${small}`).join(" ").toLowerCase();
    return row.text;
  }

  function filter() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const wanted = byId("filter").value;
    matches = rows.filter(
      (row) =>
        (!wanted || row.call === wanted || (wanted === "subgroup" && row.subgroup)) &&
        words.every((word) => searchText(row).includes(word)),
    );
    showFrom(0);
  }

  function sortBy(heading, place) {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    rows.sort((one, other) => {
      const [a, b] = [one.cells[place][2], other.cells[place][2]];
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
    });
    filter();
  }

  function turnPage(step) {
    showFrom(first + step * pageRows);
    byId("ranking").scrollIntoView();
  }

  headings.forEach((heading, place) => heading.addEventListener("click", () => sortBy(heading, place)));
  headings[0].setAttribute("aria-sort", "ascending");
  byId("search").addEventListener("input", filter);
  byId("filter").addEventListener("input", filter);
  byId("previous").addEventListener("click", () => turnPage(-1));
  byId("next").addEventListener("click", () => turnPage(1));
  // A printout has no Next button, so it lists every candidate and suggestive protein.
  addEventListener("beforeprint", () => {
    const findings = matches.filter((row) => row.call === "candidate" || row.call === "suggestive").length;
    showFrom(first, Math.min(Math.max(pageRows, findings - first), MAX_PRINTED_ROWS));
  });
  addEventListener("afterprint", () => showFrom(first));
  document.querySelectorAll(".controls").forEach((controls) => (controls.hidden = false));
  filter();
})();
