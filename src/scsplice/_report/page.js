// Unpack the results, and wire up the page.

function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function download(button) {
  const href = URL.createObjectURL(await unpacked(button.dataset.table).blob());
  make("a", { href, download: button.dataset.name }).click();
}

async function start(results) {
  const [stored, scenes] = await Promise.all(["rows", "pictures"].map((name) => unpacked(results.dataset[name]).json()));
  const events = stored.events.id.map((id, rank) => {
    const event = Object.fromEntries(Object.entries(stored.events).map(([name, values]) => [name, values[rank]]));
    return { ...event, rank, text: [id, event.label, event.gene, event.geneId].join(" ").toLowerCase() };
  });
  const pictureOf = (key) => (event, level) => {
    const scene = scenes.find((each) => each.tests.includes(key));
    return drawPicture(scene, scene.pictures[`${event?.rank}:${level}`], event);
  };
  const sections = results.querySelectorAll(".hits");
  const tables = stored.tests.map((test, at) => new ResultTable(sections[at], test, events, pictureOf(test.key)));
  for (const figure of document.querySelectorAll("#top figure")) {
    const { test, event, level } = figure.dataset;
    figure.append(pictureOf(test)(events.find((each) => each.id === event), level));
  }

  const input = results.querySelector("input");
  const otherGenes = new Set(stored.otherGenes.map((name) => name.toLowerCase()));
  const update = () => {
    const [found, sentence] = search(events, otherGenes, Number(results.dataset.cut), input.value);
    results.querySelector("output").textContent = sentence;
    for (const table of tables) table.choose(found);
  };
  input.addEventListener("input", update);
  if (input.value) update();
  for (const button of results.querySelectorAll("[data-table]")) button.addEventListener("click", () => download(button));
  addEventListener("beforeprint", () => tables.forEach((table) => table.draw(Math.max(table.limit, MOST_PRINTED))));
  addEventListener("afterprint", () => tables.forEach((table) => table.draw(table.limit)));
  results.setAttribute("data-ready", "");
}

if (document.getElementById("hits")) start(document.getElementById("hits"));
