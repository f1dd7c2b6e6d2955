// Runs in a page of frames that each hold a report, and replaces that page with what it found, as JSON.
"use strict";

/**
 * Clicks the first chapter's p10 heading three times, and notes the first and last cell each time.
 * @param {HTMLTableElement} table
 * @returns {(string | null | undefined)[][]}
 */
function sortByTime(table) {
  const headings = [...table.rows[0].cells];
  const column = headings.findIndex((heading) => heading.textContent?.startsWith("p10"));
  return [1, 2, 3].map(() => {
    headings[column].querySelector("button")?.click();
    return [1, table.rows.length - 1].map((row) => table.rows[row].cells[column].textContent);
  });
}

/**
 * @param {Document} page
 * @returns {object}
 */
function inspect(page) {
  for (const details of page.querySelectorAll("details")) details.open = true;
  const table = /** @type {HTMLTableElement} */ (page.querySelector("#a table"));
  const sorted = sortByTime(table);
  const filter = /** @type {HTMLInputElement} */ (page.querySelector("#a input"));
  filter.value = "<IMG src";
  filter.dispatchEvent(new Event("input"));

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
    sorted,
    filtered: [...table.tBodies[0].rows].filter((row) => row.offsetHeight > 0).length,
  };
}

addEventListener("load", () => {
  const pages = [...document.querySelectorAll("iframe")].flatMap((frame) => frame.contentDocument ?? []);
  document.body.textContent = JSON.stringify(pages.map(inspect));
});
