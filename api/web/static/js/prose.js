// A model's prose, with the little Markdown that helps reading. Links, images and HTML stay text.
import { h } from "./dom.js";
import { icon } from "./icons.js";

const FENCE = /^[ \t]*```[^\n`]*\n([\s\S]*?)(?:^[ \t]*```[ \t]*$|(?![\s\S]))/m;
// A dash before a number may be its sign, so that line is left as it is.
const BULLETS = /((?:^[-*] (?!\d).+\n?)+)/m;

function inline(text) {
  return text.split(/(`[^`\n]+`|(?<!\S)\*\*[^*\n]+\*\*)/).map((piece, position) => {
    if (position % 2 === 0) return piece;
    return piece[0] === "`" ? h("code", piece.slice(1, -1)) : h("b", piece.slice(2, -2));
  });
}

function paragraphs(text) {
  const parts = text.split(/\n\s*\n/).map((part) => part.trim().replace(/^#{1,6} +(.+)$/gm, "**$1**"));
  return parts.flatMap((part) => part.split(BULLETS).map(paragraphOrList)).filter(Boolean);
}

function paragraphOrList(text, position) {
  if (position % 2 === 0) return text.trim() ? h("p", inline(text.trim())) : null;
  const items = text.trimEnd().split("\n");
  return h(
    "ul",
    items.map((item) => h("li", inline(item.slice(2)))),
  );
}

/** `shownElsewhere` is a statement that the caller shows with its own warnings. */
export function prose(text, shownElsewhere) {
  const blocks = text.split(FENCE).flatMap((piece, position) => {
    if (position % 2 === 0) return paragraphs(piece);
    return piece.trim() === shownElsewhere?.trim() ? [] : h("pre", piece.trimEnd());
  });
  return blocks.length ? h(".prose.stack.tight", blocks) : null;
}

/** The frame for whatever a model wrote that no check has read. */
export function unchecked(content, label = "The model's own words, not checked") {
  return content && h(".unchecked.stack.tight", h("p.label", icon("pen"), label), content);
}
