// Runs in a page of frames that each hold a report. It calls the function `inspect` of the script before it on each
// report, and replaces the page with what was found, as JSON.
"use strict";

addEventListener("load", async () => {
  const inspect = Reflect.get(window, "inspect");
  const found = [];
  for (const frame of document.querySelectorAll("iframe")) {
    found.push(await inspect(frame.contentDocument).catch((/** @type {Error} */ error) => error.stack));
  }
  // The test reads this from serialised HTML, in which these characters would be entities.
  const escape = (/** @type {string} */ character) => `\\u00${character.charCodeAt(0).toString(16)}`;
  document.body.textContent = JSON.stringify(found).replaceAll(/[<>&\u00a0]/g, escape);
});
