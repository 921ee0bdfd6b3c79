"use strict";
const table = document.getElementById("findings");
const headers = [...table.tHead.rows[0].cells];
const entries = [...table.tBodies];
const collator = new Intl.Collator("en", { numeric: true });

function sortBy(column) {
  const ascending = headers[column].ariaSort !== "ascending";
  for (const header of headers) header.ariaSort = null;
  headers[column].ariaSort = ascending ? "ascending" : "descending";
  const cells = entries.map((entry) => entry.rows[0].cells[column]);
  const order = (a, b) =>
    "number" in a.dataset
      ? a.dataset.number - b.dataset.number || 0
      : collator.compare(a.textContent, b.textContent);
  cells.sort((a, b) => (ascending ? order(a, b) : order(b, a)));
  table.append(...cells.map((cell) => cell.closest("tbody")));
}

headers.forEach((header, column) => header.addEventListener("click", () => sortBy(column)));

document.getElementById("filter").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const entry of entries) {
    const text = `${entry.dataset.id} ${entry.rows[0].textContent}`.toLowerCase();
    entry.hidden = !words.every((word) => text.includes(word));
  }
});
