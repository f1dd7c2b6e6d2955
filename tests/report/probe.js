// Inspects the tables and plots of a report, for `host.js`.
"use strict";

/**
 * Clicks a heading some times, and notes the first and last cell each time.
 * @param {HTMLTableElement} table
 * @param {string} name
 * @param {number} clicks
 * @returns {(string | null | undefined)[][]}
 */
function sortBy(table, name, clicks) {
  const headings = [...table.rows[0].cells];
  const column = headings.findIndex((heading) => heading.textContent?.startsWith(name));
  return Array.from({ length: clicks }, () => {
    headings[column].querySelector("button")?.click();
    return [1, table.rows.length - 1].map((row) => table.rows[row].cells[column].textContent);
  });
}

/**
 * Filters by typing, and then in one column as a browser restores it after Back.
 * @param {Document} page
 * @param {HTMLTableElement} table
 * @returns {Promise<(number | string | null | undefined)[][]>} the rows shown and their count, each time
 */
async function filter(page, table) {
  const input = /** @type {HTMLInputElement} */ (page.querySelector("#a input"));
  const choice = /** @type {HTMLSelectElement} */ (page.querySelector("#a select"));
  const shown = () => [
    [...table.tBodies[0].rows].filter((row) => row.offsetHeight > 0).length,
    page.querySelector("#a output")?.textContent,
  ];
  input.value = "<IMG src";
  input.dispatchEvent(new Event("input"));
  const typed = shown();
  choice.selectedIndex = [...choice.options].findIndex((option) => option.text === "n");
  input.value = "16";
  page.defaultView?.dispatchEvent(new Event("pageshow"));
  await new Promise((resolve) => setTimeout(resolve, 50));
  return [typed, shown()];
}

/**
 * @param {HTMLTableElement} table
 * @returns {boolean} whether the first name is still at the left edge when the table is scrolled to its end
 */
function namesStay(table) {
  const box = /** @type {HTMLElement} */ (table.parentElement);
  box.scrollLeft = box.scrollWidth;
  return Math.abs(table.rows[1].cells[0].getBoundingClientRect().left - box.getBoundingClientRect().left) < 2;
}

/**
 * @param {Document} page
 * @returns {Promise<object>}
 */
async function inspect(page) {
  const inView = [...page.querySelectorAll("li, p")].filter((each) => each.getBoundingClientRect().bottom <= 720);
  const hadFolds = page.querySelector("details:not([open])") !== null;
  page.defaultView?.dispatchEvent(new Event("beforeprint"));
  const table = /** @type {HTMLTableElement} */ (page.querySelector("#a table"));

  const texts = [...page.querySelectorAll("text")].filter((text) => text.textContent?.trim());
  const clipped = texts.filter((text) => {
    const inner = text.getBoundingClientRect();
    const outer = (text.ownerSVGElement ?? text).getBoundingClientRect();
    return inner.left < outer.left || inner.right > outer.right || inner.top < outer.top || inner.bottom > outer.bottom;
  });
  const pixels = texts.map((text) => {
    const plot = /** @type {SVGSVGElement} */ (text.ownerSVGElement);
    return (Number(text.getAttribute("font-size")) * plot.clientWidth) / plot.viewBox.baseVal.width;
  });
  const links = [...page.querySelectorAll("a")].map((link) => link.getAttribute("href") ?? "");
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    plots: page.querySelectorAll("svg").length,
    smallestText: Math.min(...pixels),
    clippedTexts: clipped.map((text) => text.textContent),
    brokenLinks: links.filter((link) => link !== "#" && !page.getElementById(link.slice(1))),
    foreignElements: [...page.querySelectorAll("[src], [rel=stylesheet]")].map((element) => element.tagName),
    firstScreen: inView.map((each) => each.textContent).join(" ").replaceAll(/[<>&]/g, ""),
    paper: getComputedStyle(/** @type {Element} */ (page.querySelector("svg rect"))).fill,
    printsUnfolded: hadFolds && page.querySelector("details:not([open])") === null,
    namesStay: namesStay(table),
    byComparison: sortBy(table, "against", 1)[0],
    sorted: sortBy(table, "p10", 3),
    filtered: await filter(page, table),
  };
}

Object.assign(window, { inspect });
