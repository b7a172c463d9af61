"use strict";

const collator = new Intl.Collator("en", { numeric: true });

function sortKey(cell) {
  if (cell.dataset.value !== undefined) return Number(cell.dataset.value.replace("inf", "Infinity"));
  return cell.textContent === "" ? null : cell.textContent;
}

function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null); // Blanks stay last.
  return direction * (typeof a === "number" ? (a > b) - (a < b) : collator.compare(a, b));
}

for (const section of document.querySelectorAll(".hits")) {
  const table = section.querySelector("table");
  if (!table) continue;
  const body = table.tBodies[0];
  const headers = [...table.tHead.rows[0].cells];
  const rows = [...body.rows];
  const names = rows.map((row) =>
    [...row.querySelectorAll("td:not([data-value])")].map((cell) => cell.textContent).join(" ").toLowerCase(),
  );

  const input = section.querySelector("input");
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    rows.forEach((row, at) => (row.hidden = !words.every((word) => names[at].includes(word))));
    const shown = rows.filter((row) => !row.hidden).length;
    section.querySelector("output").textContent = `${shown} of ${rows.length} rows`;
  });

  headers.forEach((header, column) =>
    header.addEventListener("click", () => {
      const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      const keyed = rows.map((row) => [sortKey(row.cells[column]), row]);
      keyed.sort(([a], [b]) => compare(a, b, direction));
      body.replaceChildren();
      body.append(...keyed.map(([, row]) => row));
    }),
  );
}
