"use strict";

const form = document.getElementById("filters");
const table = document.getElementById("grid");
const fields = [...form.elements];
const releases = [...table.tHead.rows[0].cells].slice(1);
const lostMessages = form.dataset.lostMessages.split("|");

// Without numbers, which in a pasted error are the user's own shapes and counters.
const wordsOf = (text) => text.toLowerCase().match(/\p{L}[\p{L}\p{N}]*/gu) || [];
const plain = (text) => wordsOf(text).join(" ");

const cases = [...table.querySelectorAll("tr[data-id]")].map((row) => ({
  row,
  family: row.parentElement.dataset.family,
  kind: row.dataset.kind,
  text: plain(row.dataset.text),
  messages: row.dataset.messages.split("\n").map(plain).filter((m) => m.split(" ").length > 2),
  symptoms: [...row.cells].slice(1).map((cell) => cell.dataset.symptom),
}));

function applyFilters() {
  const { q, tf, family, kind, symptom } = Object.fromEntries(new FormData(form));
  const words = wordsOf(q);
  const query = words.join(" ");
  const isLost = lostMessages.some((message) => query.includes(message));
  const column = releases.findIndex((heading) => heading.textContent === tf);
  const wanted = (form.elements.symptom.selectedOptions[0]?.dataset.outcomes ?? symptom).split(" ");

  let shown = 0;
  for (const entry of cases) {
    const symptoms = (tf ? [entry.symptoms[column]] : entry.symptoms).filter(Boolean);
    const hasText =
      words.every((word) => entry.text.includes(word)) ||
      entry.messages.some((message) => query.includes(message)) ||
      (isLost && symptoms.includes("none"));
    const matches =
      hasText &&
      (!family || entry.family === family) &&
      (!kind || entry.kind === kind) &&
      (!tf || symptoms.length > 0) &&
      (!symptom || symptoms.some((seen) => wanted.includes(seen)));
    if (entry.row.hidden === matches) entry.row.hidden = !matches;
    shown += matches;
  }
  for (const body of table.tBodies) body.hidden = !body.querySelector("tr[data-id]:not([hidden])");
  releases.forEach((heading, index) => heading.classList.toggle("mine", index === column));
  document.getElementById("lost").hidden = !isLost;
  document.getElementById("count").textContent = shown
    ? `${shown} of ${cases.length} cases`
    : "No match. Try fewer words or filters.";
}

// On a narrow screen, the reader's own release, or else the newest, matters most.
function scrollToRelease() {
  const frame = table.parentElement;
  const heading = table.querySelector(".mine") || releases.at(-1);
  frame.scrollLeft = heading.offsetLeft + 2 * heading.offsetWidth - frame.clientWidth;
}

function readAddress() {
  const parameters = new URLSearchParams(location.search);
  for (const field of fields) {
    field.value = parameters.get(field.name) || "";
    if (field.selectedIndex === -1) field.value = "";
  }
}

function writeAddress() {
  const chosen = fields.filter((field) => field.value).map((field) => [field.name, field.value]);
  const search = chosen.length ? `?${new URLSearchParams(chosen)}` : "";
  history.replaceState(null, "", location.pathname + search);
}

// The cells are no tab stops: there are thousands of them.
function moveFocus(event) {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const cell = event.target.closest("tr[data-id] > *");
  if (!step || !cell || event.altKey || event.metaKey) return;
  const rows = cases.map((entry) => entry.row).filter((row) => !row.hidden);
  const row = rows[rows.indexOf(cell.parentElement) + step[0]];
  row?.cells[cell.cellIndex + step[1]]?.querySelector("a").focus();
  event.preventDefault();
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  applyFilters();
  writeAddress();
});
form.elements.tf.addEventListener("change", scrollToRelease);
table.addEventListener("keydown", moveFocus);
form.hidden = false;
readAddress();
applyFilters();
scrollToRelease();
