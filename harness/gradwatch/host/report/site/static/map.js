"use strict";

const form = document.getElementById("filters");
const namespaces = [...document.querySelectorAll(".namespace")].map((section) => ({
  section,
  apis: [...section.querySelectorAll("a")].map((link) => ({
    link,
    name: `${section.dataset.name}.${link.textContent.split(" ").at(-1)}`.toLowerCase(),
    isFaulty: link.matches(".affected, .silent"),
  })),
}));

function applyFilters() {
  const { q, show } = Object.fromEntries(new FormData(form));
  const words = q.toLowerCase().split(/\s+/);
  for (const { section, apis } of namespaces) {
    for (const { link, name, isFaulty } of apis) {
      const matches = (isFaulty || !show) && words.every((word) => name.includes(word));
      if (link.hidden === matches) link.hidden = !matches;
    }
    section.hidden = apis.every(({ link }) => link.hidden);
  }
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  applyFilters();
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
});
for (const [name, value] of new URLSearchParams(location.search)) {
  if (form.elements.namedItem(name)) form.elements[name].value = value;
}
form.hidden = false;
applyFilters();
