// Draw an event: its Psi in each group, and the junctions of its locus.

const ROLE_COLORS = ["#c0392b", "#1f5c99", "#8795a1"]; // Inclusion, exclusion, others
const LOCUS = { width: 420, height: 140, margin: 34, middle: 70 };

function make(tag, attributes = {}, ...children) {
  const isDrawn = ["svg", "line", "circle", "rect", "path", "text"].includes(tag);
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const count = (number) => number.toLocaleString("en");

function drawMeans(picture, names) {
  const decimal = (hundredths) => (hundredths / 100).toFixed(2);
  const rule = (from, to, stroke, width) =>
    make("line", { x1: `${from}%`, x2: `${to}%`, y1: "50%", y2: "50%", stroke, "stroke-width": width });
  const ticks = [0, 0.5, 1].map((psi) => make("text", { x: `${100 * psi}%`, y: "80%" }, psi));
  const grid = make("div", { class: "means" }, make("span"), make("svg", {}, ...ticks), make("span", {}, "Psi, cells"));
  picture.groups.forEach((group, at) => {
    const [psi, low, high] = picture.psi.map((values) => values[at]);
    const dot = make("circle", { cx: `${psi}%`, cy: "50%", r: 3.5, fill: "#1f2933" });
    grid.append(
      make("span", {}, names[group]),
      make("svg", {}, rule(0, 100, "#e6eaee", 1), rule(low, high, "#7b9cc0", 3), dot),
      make("span", {}, `${decimal(psi)} (${decimal(low)}\u2013${decimal(high)}), ${count(picture.cells[at])}`),
    );
  });
  return grid;
}

// Splice sites are evenly spaced, in the direction of transcription.
function drawTrack(picture, strand, reads) {
  const exonEnds = picture.arcs.map(([start]) => start - 0.5);
  const exonStarts = picture.arcs.map(([, end]) => end + 0.5);
  const exon = picture.exon.map((base, side) => base + side - 0.5);
  const sites = [...new Set([...exonEnds, ...exonStarts, ...exon])].sort((a, b) => a - b);
  const step = (LOCUS.width - 2 * LOCUS.margin) / (sites.length - 1);
  const flip = (x) => (strand === "-" ? LOCUS.width - x : x);
  const at = (site) => LOCUS.margin + step * sites.indexOf(site);
  const box = (from, to, fill, half = 6) =>
    make("rect", { x: Math.min(flip(from), flip(to)), width: to - from, y: LOCUS.middle - half, height: 2 * half, fill });

  const svg = make("svg", { viewBox: `0 0 ${LOCUS.width} ${LOCUS.height}`, role: "img", "aria-label": "Junctions" });
  svg.append(box(LOCUS.margin, LOCUS.width - LOCUS.margin, "#9aa5b1", 0.5));
  const stub = Math.min(step / 2, LOCUS.margin - 4);
  sites.forEach((site, number) => {
    const next = sites[number + 1];
    if (exonEnds.includes(site)) svg.append(box(at(site) - stub, at(site), "#9aa5b1"));
    if (exonStarts.includes(site)) svg.append(box(at(site), exonEnds.includes(next) ? at(next) : at(site) + stub, "#9aa5b1"));
  });
  if (exon.length) svg.append(box(at(exon[0]), at(exon[1]), ROLE_COLORS[0]));

  const labels = picture.arcs.map(([, , role], arc) => {
    const [from, to] = [exonEnds[arc], exonStarts[arc]].map((site) => flip(at(site)));
    const side = role === 1 ? 1 : -1;
    const base = LOCUS.middle + 6 * side;
    const rise = side * (12 + (34 * Math.abs(to - from)) / (LOCUS.width - 2 * LOCUS.margin));
    const width = reads ? 0.5 + (4 * reads[arc]) / Math.max(...reads, 1) : 1.5;
    const d = `M${from} ${base}Q${(from + to) / 2} ${base + 2 * rise} ${to} ${base}`;
    svg.append(make("path", { d, fill: "none", stroke: ROLE_COLORS[role], "stroke-width": width }));
    const place = { x: (from + to) / 2, y: base + rise + 4 + 10 * side, fill: ROLE_COLORS[role] };
    return make("text", place, reads ? count(reads[arc]) : "");
  });
  svg.append(...labels);
  return svg;
}

function drawPicture(scene, picture, event) {
  if (!picture) return make("p", { class: "note" }, "This picture had no room in the page.");
  const locus = make("div", { class: "locus" });
  const notes = ["Bars are 95% intervals.", scene.note];
  if (picture.hidden) notes.push(`${count(picture.hidden)} groups of middling Psi are left out.`);
  if (picture.arcs.length) {
    for (const [group, reads] of picture.tracks.length ? picture.tracks : [[]]) {
      locus.append(make("p", {}, reads ? scene.groups[group] : ""), drawTrack(picture, event.strand, reads));
    }
    const bases = picture.arcs.flatMap(([start, end]) => [start + picture.origin, end + picture.origin]);
    notes.push(
      `The junctions span ${event.contig}:${Math.min(...bases)}-${Math.max(...bases)}, and are not to scale.`,
      "Red includes, blue excludes, and grey belongs to other events.",
      picture.tracks.length ? "Numbers are counts in all cells of the group; rare junctions are left out." : "",
    );
  }
  return make("div", { class: "picture" }, drawMeans(picture, scene.groups), locus, make("p", { class: "note" }, notes.join(" ")));
}
