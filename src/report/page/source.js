// Opens what a link into a view of source leads to. Without this script the link still highlights its line, and most
// browsers unfold the way there.

/**
 * Unfolds everything around an element, and the instructions of a source line, and scrolls to the element.
 * @param {string} hash the element's id, after a `#`
 */
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target?.closest(".source")) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) {
    fold.open = true;
  }
  target.querySelector(":scope > .ir")?.setAttribute("open", "");
  target.scrollIntoView();
}

// A click on the link that was followed last changes no hash, but its line may have been folded since.
addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  if (link?.hash === location.hash) reveal(link.hash);
});
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
