// Sorts and filters the report's tables. The page is complete without it.
"use strict";

const collator = new Intl.Collator("en", { numeric: true });

/**
 * What a cell sorts by: its number, or else its text. Empty cells go last either way.
 * @param {HTMLTableCellElement} cell
 * @returns {{rank: number, value: number, text: string}}
 */
function sortKey(cell) {
  const text = cell.textContent ?? "";
  const rank = cell.dataset.value !== undefined ? 0 : text ? 1 : 2;
  return { rank, value: Number(cell.dataset.value ?? 0), text };
}

/**
 * Turns each heading into a button that cycles through ascending, descending and the first order.
 * @param {HTMLTableElement} table
 * @param {() => void} sorted called after each change
 */
function makeSortable(table, sorted) {
  const body = table.tBodies[0];
  const original = [...body.rows];
  const headings = [...table.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const was = heading.getAttribute("aria-sort");
      const keyed = original.map((row) => ({ row, ...sortKey(row.cells[column]) }));
      for (const other of headings) other.removeAttribute("aria-sort");
      if (was !== "descending") {
        heading.setAttribute("aria-sort", was ? "descending" : "ascending");
        const direction = was ? -1 : 1;
        keyed.sort((a, b) => a.rank - b.rank || direction * (a.rank ? collator.compare(a.text, b.text) : a.value - b.value));
      }
      // Rows move much faster once they are all out of the page.
      body.replaceChildren();
      for (const { row } of keyed) body.append(row);
      sorted();
    });
  });
}

/**
 * Makes a filter keep the rows that hold every word typed, in any column or in the chosen one.
 * @param {HTMLTableElement} table
 * @param {HTMLElement} filter
 * @returns {() => void} applies it again
 */
function connectFilter(table, filter) {
  const [input, choice, count, more] = /** @type {[HTMLInputElement, HTMLSelectElement, HTMLElement, HTMLElement]} */ ([
    ...filter.children,
  ]);
  let limit = Number(filter.dataset.first);
  const apply = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    /** @param {HTMLTableRowElement} row */
    const matches = (row) => {
      const cells = choice.value ? [row.cells[Number(choice.value)]] : [...row.cells];
      const text = cells.map((cell) => cell.textContent).join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    };
    const rows = [...table.tBodies[0].rows];
    let kept = 0;
    for (const row of rows) {
      const isKept = words.length === 0 || matches(row);
      kept += Number(isKept);
      row.toggleAttribute("hidden", !isKept);
      row.classList.toggle("later", kept > limit);
    }
    count.textContent = kept < rows.length ? `${kept} of ${rows.length} rows` : `${kept} rows`;
    more.textContent = `Show all, not just the first ${limit}`;
    more.hidden = kept <= limit;
  };
  input.addEventListener("input", apply);
  choice.addEventListener("change", apply);
  more.addEventListener("click", () => {
    limit = Infinity;
    apply();
  });
  apply();
  // After Back, the browser puts back what was typed, and sends no event for it.
  addEventListener("pageshow", () => setTimeout(apply));
  return apply;
}

/** Not every browser lets a style unfold things for printing. A source line's instructions stay as they are. */
function unfoldForPrinting() {
  const folded = [...document.querySelectorAll("details")].filter((details) => !details.matches("[open], .ir"));
  for (const details of folded) details.open = true;
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
}

for (const table of document.querySelectorAll("table")) {
  const filter = table.closest(".table")?.querySelector(".filter");
  makeSortable(table, filter instanceof HTMLElement ? connectFilter(table, filter) : () => {});
}
addEventListener("beforeprint", unfoldForPrinting);
