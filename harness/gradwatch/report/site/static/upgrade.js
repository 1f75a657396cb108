"use strict";

const form = document.getElementById("releases");

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", "", part) : part));

function differences(from, to) {
  const [start, end] = [from, to].map((name) => UPGRADES.releases.indexOf(name));
  const found = UPGRADES.cases.flatMap((entry) => {
    const move = entry.moves[`${entry.at[start]}>${entry.at[end]}`];
    if (!move) return [];
    const [effect, loudness, silent, workaround] = move;
    const [before, after] = [start, end].map((index) => entry.states[entry.at[index]]);
    return [{ ...entry, effect, loudness, silent, workaround, before, after }];
  });
  return found.sort((a, b) => a.loudness - b.loudness);
}

function item(difference, from, to) {
  const link = Object.assign(element("a", "", ...prose(difference.title)), { href: difference.page });
  return element(
    "li",
    "",
    link,
    " ",
    difference.silent ? element("span", "tag silent", "silently wrong") : "",
    element("p", "observed", `${from}: ${difference.before}`),
    element("p", "observed", `${to}: ${difference.after}`),
    difference.effect === "fixed" ? "" : element("p", "", "Workaround: ", ...prose(difference.workaround)),
  );
}

function render() {
  const { from, to } = Object.fromEntries(new FormData(form));
  const found = differences(from, to);
  const sections = Object.entries(UPGRADES.headings).flatMap(([effect, heading]) => {
    const items = found.filter((d) => d.effect === effect).map((d) => item(d, from, to));
    if (!items.length) return [];
    return [element("h2", `effect ${effect}`, `${heading} (${items.length})`), element("ul", "items", ...items)];
  });
  const nothing = element("p", "quiet", "No measured case differs.");
  document.getElementById("differences").replaceChildren(...(found.length ? sections : [nothing]));
}

for (const [name, value] of new URLSearchParams(location.search)) {
  if (["from", "to"].includes(name) && UPGRADES.releases.includes(value)) form.elements[name].value = value;
}
form.addEventListener("input", () => {
  render();
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
});
form.hidden = false;
render();
