// Find events by gene, id or place.

const REGION = /^(?:chr)?([^:\s]+):(\d[\d,]*)(?:\s*(?:-|\u2013|\.\.)\s*(\d[\d,]*))?(?::[+.-])?$/;

function matcher(query) {
  const words = query.split(/\s+/);
  const hasWords = (event) => words.every((word) => event.text.includes(word));
  const region = REGION.exec(query);
  if (!region) return hasWords;
  const contig = region[1] === "mt" ? "m" : region[1];
  const [from, to] = [region[2], region[3] ?? region[2]].map((digits) => Number(digits.replaceAll(",", "")));
  return (event) =>
    (event.contig.toLowerCase().replace(/^chr/, "") === contig && event.start <= to && from <= event.start + event.length) ||
    event.id.toLowerCase() === query;
}

// Return the matching events, and a sentence on them.
function search(events, otherGenes, nCut, typed) {
  const query = typed.trim().toLowerCase();
  if (!query) return [null, ""];
  const found = new Set(events.filter(matcher(query)));
  const isCut = otherGenes.has(query);
  const rest = isCut ? " This gene has events that had no room in this page." : "";
  if (!found.size && isCut) return [found, rest];
  if (!found.size && nCut) return [found, `Absent from this page, which lacks ${count(nCut)} events.`];
  if (!found.size) return [found, "Absent: the data have no such event, so nothing was tested."];
  const isNamed = (event) => [event.gene, event.geneId].some((name) => name.toLowerCase() === query);
  const isPart = (event) => event.gene.toLowerCase().includes(query);
  const unlike = ![...found].some(isNamed) && [...found].every(isPart) ? " No gene with events has exactly this name." : "";
  return [found, `${count(found.size)} matching ${found.size === 1 ? "event" : "events"}.${unlike}${rest}`];
}
