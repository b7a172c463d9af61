// One test's table: its hits, or else the rows that a search found.

const PAGE = 25;
const MOST_PRINTED = 1000;
const FEWEST_SHOWN = 10;
const collator = new Intl.Collator("en", { numeric: true });

function compareTexts(a, b, isNumber, direction) {
  if (a === "" || b === "") return (a === "") - (b === ""); // Blanks stay last.
  return direction * (isNumber ? parseFloat(a) - parseFloat(b) : collator.compare(a, b));
}

// Keep the order within a gene, and put each gene where its best row is.
function groupedByGene(rows) {
  const genes = new Map();
  for (const row of rows) {
    const gene = row.event.geneId || row.event.gene || row.event.id;
    if (!genes.has(gene)) genes.set(gene, []);
    genes.get(gene).push(row);
  }
  return [...genes.values()].flat();
}

class ResultTable {
  constructor(section, test, events, pictureOf) {
    this.pictureOf = pictureOf;
    this.headings = ["gene", "event", ...test.headings, "outcome"];
    this.rows = test.rows.rank.map((rank, at) => ({
      event: events[rank],
      level: test.rows.within?.[at] ?? "",
      outcome: test.rows.outcome[at],
      texts: [events[rank].gene, events[rank].label, ...[...test.headings, "outcome"].map((name) => test.rows[name][at])],
    }));
    this.table = section.querySelector("table");
    [this.status, this.more] = section.querySelector(".shown").children;
    const headers = this.headings.map((heading, column) => {
      const header = make("th", { class: heading.endsWith(" ") ? "number" : "" }, make("button", { type: "button" }, heading.trim()));
      header.addEventListener("click", () => this.sort(header, column));
      return header;
    });
    this.table.append(make("thead", {}, make("tr", {}, ...headers)), make("tbody"));
    this.more.addEventListener("click", () => this.draw((this.limit *= 4)));
    this.open = new Set();
    this.choose(null);
  }

  choose(found) {
    const rows = found ? this.rows.filter((row) => found.has(row.event)) : this.rows;
    const n = (start) => rows.filter((row) => row.outcome.startsWith(start)).length;
    const [hits, misses] = [n("significant"), n("not significant")];
    const best = rows.slice(0, Math.max(hits, Math.min(hits + misses, FEWEST_SHOWN)));
    this.chosen = groupedByGene(found ? rows : best);
    this.summary = found
      ? `${count(hits)} significant, ${count(misses)} not significant, ${count(n("untested"))} untested.`
      : "Search for any other event.";
    for (const header of this.table.tHead.rows[0].cells) header.removeAttribute("aria-sort");
    this.draw((this.limit = PAGE));
  }

  sort(header, column) {
    const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const isNumber = this.headings[column].endsWith(" ");
    this.chosen.sort((a, b) => compareTexts(a.texts[column], b.texts[column], isNumber, direction));
    this.draw(this.limit);
  }

  draw(limit) {
    const shown = this.chosen.slice(0, limit);
    this.table.tBodies[0].replaceChildren(...shown.flatMap((row, at) => this.drawRow(row, shown[at - 1])));
    this.table.hidden = !shown.length;
    this.more.hidden = shown.length === this.chosen.length;
    const part = this.more.hidden ? "" : `The first ${count(shown.length)} of ${count(this.chosen.length)} rows are shown. `;
    this.status.textContent = part + this.summary;
  }

  drawRow(row, previous) {
    const isHit = row.outcome === "significant";
    const cells = this.headings.map((heading, column) => {
      const isPlain = ["gene", "event", "outcome"].includes(heading);
      const attributes = isPlain ? { class: heading } : { class: heading.endsWith(" ") ? "number" : "", "data-heading": heading };
      return make("td", attributes, (heading === "outcome" && isHit ? "\u25cf " : "") + row.texts[column]);
    });
    const line = make("tr", { class: isHit ? "hit opens" : "miss", title: row.event.id }, ...cells);
    line.classList.toggle("first", !row.event.gene || previous?.event.gene !== row.event.gene);
    if (!isHit) return [line];

    const below = make("tr");
    const show = () => {
      const isOpen = this.open.has(row);
      line.setAttribute("aria-expanded", isOpen);
      if (isOpen) below.replaceChildren(make("td", { colspan: cells.length }, this.pictureOf(row.event, row.level)));
      return isOpen;
    };
    const toggle = () => {
      if (!this.open.delete(row)) this.open.add(row);
      if (show()) line.after(below);
      else below.remove();
    };
    line.tabIndex = 0;
    line.addEventListener("click", toggle);
    line.addEventListener("keydown", (key) => key.key === "Enter" && toggle());
    return show() ? [line, below] : [line];
  }
}
