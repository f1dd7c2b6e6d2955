// Inspects the views of source in a report, for `host.js`.
"use strict";

/**
 * @param {Element} element
 * @returns {boolean} whether a reader sees the element's first line, with no scrolling and nothing on top of it
 */
function isOnScreen(element) {
  const box = element.getClientRects()[0];
  const onTop = box && element.ownerDocument.elementFromPoint(box.left + 2, box.top + 4);
  return element.checkVisibility() && element.contains(onTop ?? null);
}

/**
 * Follows a link to a line, and describes the line at which the reader arrives.
 * @param {HTMLAnchorElement} link
 * @returns {Promise<object>}
 */
async function follow(link) {
  link.click();
  await new Promise((resolve) => setTimeout(resolve, 5));
  const line = /** @type {Element} */ (link.ownerDocument.querySelector(".line:target"));
  const part = (/** @type {string} */ selector) => /** @type {Element} */ (line.querySelector(selector));
  const header = /** @type {Element} */ (line.closest(".file")?.querySelector("summary"));
  const name = /** @type {Element} */ (header.querySelector("b"));
  return {
    link: link.textContent,
    view: line.closest(".source")?.querySelector("h3")?.textContent,
    file: name.textContent,
    number: part(".number").textContent,
    text: part("code").textContent,
    headings: [...header.querySelectorAll(".figures > span")].map((heading) => heading.textContent),
    remarks: [...line.querySelectorAll(".remark")].map((remark) => remark.textContent),
    figures: [...line.querySelectorAll(".figures > span")].map((figure) => figure.textContent),
    instructions: line.querySelector("pre")?.checkVisibility() ? part("pre").textContent : null,
    isOnScreen: isOnScreen(part("code")),
    hasHeadings: isOnScreen(name) && isOnScreen(/** @type {Element} */ (header.querySelector(".headings code"))),
  };
}

/**
 * @param {Document} page
 * @returns {Promise<object>}
 */
async function inspect(page) {
  const root = page.documentElement;
  const all = (/** @type {string} */ selector) => [...page.querySelectorAll(selector)];
  const top = (/** @type {string} */ selector) => page.querySelector(selector)?.getBoundingClientRect().top;
  const atFirst = {
    height: root.scrollHeight,
    titles: all(".source h3").map((title) => title.textContent),
    failuresLeadTo: all(".trouble a").map((link) => page.querySelector(`${link.getAttribute("href")} h3`)?.textContent),
    errorsInView: all(".trouble").filter((error) => error.checkVisibility()).length,
    errorsAreBelowTable: Number(top(".errors")) > Number(top("table")),
  };

  // With every fold of lines open, a line is far below its file's name, which must then stick to the window.
  for (const fold of all(".fold")) fold.setAttribute("open", "");
  const arrivals = [];
  for (const link of all(".finding a, td + td a")) arrivals.push(await follow(/** @type {HTMLAnchorElement} */ (link)));

  const ids = all("[id]").map((element) => element.id);
  const links = all("a").map((link) => link.getAttribute("href") ?? "");
  return {
    ...atFirst,
    arrivals,
    unfoldedHeight: root.scrollHeight,
    overflow: root.scrollWidth - root.clientWidth,
    repeatedIds: ids.filter((id, index) => ids.indexOf(id) !== index),
    brokenLinks: links.filter((link) => link !== "#" && !page.getElementById(link.slice(1))),
    foreignElements: all("[src], [onclick], main script").map((element) => element.tagName),
  };
}

Object.assign(window, { inspect });
