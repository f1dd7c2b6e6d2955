// Sorts and filters the report's tables. The page is complete without it.
"use strict";

/** Tables with more rows than this get a filter. */
const FILTER_FROM = 24;

const collator = new Intl.Collator("en", { numeric: true });

/**
 * Orders two cells by their numbers, or else by their text. Empty cells go last either way.
 * @param {HTMLTableCellElement} a
 * @param {HTMLTableCellElement} b
 * @param {number} direction 1 for ascending, -1 for descending
 * @returns {number}
 */
function compareCells(a, b, direction) {
  /** @param {HTMLTableCellElement} cell */
  const rank = (cell) => (cell.dataset.value !== undefined ? 0 : cell.textContent ? 1 : 2);
  if (rank(a) !== rank(b)) return rank(a) - rank(b);
  if (rank(a) === 0) return direction * (Number(a.dataset.value) - Number(b.dataset.value));
  return direction * collator.compare(a.textContent ?? "", b.textContent ?? "");
}

/**
 * Turns each heading into a button that cycles through ascending, descending and the first order.
 * @param {HTMLTableElement} table
 */
function makeSortable(table) {
  const body = table.tBodies[0];
  const original = [...body.rows];
  const headings = [...table.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const was = heading.getAttribute("aria-sort");
      const rows = [...original];
      for (const other of headings) other.removeAttribute("aria-sort");
      if (was !== "descending") {
        heading.setAttribute("aria-sort", was ? "descending" : "ascending");
        rows.sort((a, b) => compareCells(a.cells[column], b.cells[column], was ? -1 : 1));
      }
      for (const row of rows) body.append(row);
    });
  });
}

/**
 * Adds a box that keeps only the rows holding every word typed in it.
 * @param {HTMLTableElement} table
 */
function addFilter(table) {
  const input = document.createElement("input");
  input.type = "search";
  input.placeholder = input.ariaLabel = "Filter rows";
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of table.tBodies[0].rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
  table.parentElement?.before(input);
}

for (const table of document.querySelectorAll("table")) {
  makeSortable(table);
  if (table.tBodies[0].rows.length > FILTER_FROM) addFilter(table);
}
