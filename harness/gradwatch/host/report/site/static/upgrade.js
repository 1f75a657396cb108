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
    const [effect, loudness, silent, workaround, lost] = move;
    const section = silent && !["fixed", "vanished"].includes(effect) ? "silent" : effect;
    const [before, after] = [start, end].map((index) => entry.states[entry.at[index]]);
    return [{ ...entry, effect, section, loudness, silent, workaround, lost, before, after }];
  });
  const rank = (each) => ["broke", "appeared", "changed"].indexOf(each.effect);
  return found.sort((a, b) => rank(a) - rank(b) || a.loudness - b.loudness);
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
    difference.keras && !["fixed", "vanished"].includes(difference.effect) ? element("p", "", ...prose(difference.keras)) : "",
    ...difference.lost.map((advice) => element("p", "lost", "No longer works: ", ...prose(advice))),
    ...difference.profiles
      .filter(([release]) => release === to)
      .map(([, profile, verdict]) => element("p", "quiet", `With ${profile}, ${to} is ${verdict}.`)),
  );
}

function render() {
  const { from, to } = Object.fromEntries(new FormData(form));
  const found = differences(from, to);
  const headings = { silent: `Silently wrong on ${to}`, ...UPGRADES.headings };
  const sections = Object.entries(headings).flatMap(([effect, heading]) => {
    const items = found.filter((d) => d.section === effect).map((d) => item(d, from, to));
    if (!items.length) return [];
    return [element("h2", `effect ${effect}`, `${heading} (${items.length})`), element("ul", "items", ...items)];
  });
  const nothing = element("p", "quiet", "No measured case differs.");
  const isBackward = UPGRADES.releases.indexOf(to) < UPGRADES.releases.indexOf(from);
  const warning = isBackward ? [element("p", "callout", `This is a downgrade: ${to} is older than ${from}.`)] : [];
  document.getElementById("differences").replaceChildren(...warning, ...(found.length ? sections : [nothing]));
}

readAddress(form);
form.addEventListener("input", () => {
  render();
  writeAddress(form);
});
form.hidden = false;
render();
