// Names and paths reach the page only through `append` and `textContent`, so they stay text.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [WIDTH, HEIGHT] = data.size;
const CROP_SIDE = 160, CROPS_AT_ONCE = 96, MOST_LISTED = 500;
const count = (n, noun, many = noun + "s") => `${n.toLocaleString("en")} ${n === 1 ? noun : many}`;
const source = (sample) => "data:image/jpeg;base64," + sample.jpeg;
const place = (file, line) => (line === null ? file : `${file}:${line}`);

for (const sample of data.samples) {
  sample.problems = sample.problems.map(([kind, message, box, file, line]) => ({ kind, message, box, file, line }));
  sample.boxes = sample.boxes.map(([cx, cy, w, h, id, selected, oddness], number) => ({
    cx, cy, w, h, id, selected, oddness, number, sample,
  }));
}

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function patch(id) {
  const node = element("span", { className: "patch" });
  node.style.background = data.classes[id][1];
  return node;
}

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

// Plots

function classBars(counts) {
  const most = Math.max(1, ...counts), bars = element("div", { className: "bars", tabIndex: 0 });
  for (const id of [...counts.keys()].sort((a, b) => counts[b] - counts[a]).slice(0, MOST_LISTED)) {
    const bar = element("div");
    bar.style.width = `${(100 * counts[id]) / most}%`;
    bars.append(element("span", {}, data.classes[id][0]), bar, counts[id].toLocaleString("en"));
  }
  return bars;
}

function chart(marks, [left, right], [bottom, top]) {
  const label = (text, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor }, String(text));
  return shape(
    "svg", { viewBox: "-34 -4 200 180", preserveAspectRatio: "xMinYMin", role: "img" },
    ...marks, shape("rect", { class: "frame", width: 160, height: 160 }),
    label(left, 0, 172, "start"), label(right, 160, 172, "end"), label(bottom, -4, 160, "end"), label(top, -4, 7, "end"),
  );
}

function density(columns, isUpwards) {
  const most = Math.max(...columns.flat()), side = 160 / columns.length;
  return columns.flatMap((column, x) => column.flatMap((n, y) => !n ? [] : shape("rect", {
    x: x * side, y: isUpwards ? 160 - (y + 1) * side : y * side, width: side, height: side,
    opacity: 0.15 + 0.85 * Math.sqrt(n / most),
  })));
}

function showPlots({ perClass, perSample, sizes, centres }) {
  const most = Math.max(...perSample.counts), width = 160 / perSample.counts.length;
  const bars = perSample.counts.map((n, x) =>
    shape("rect", { x: x * width, y: 160 - (160 * n) / most, width: 0.9 * width, height: (160 * n) / most }));
  const longest = Math.max(WIDTH, HEIGHT);
  const plots = {
    "Boxes per class": classBars(perClass),
    "Box width and height (log scale)": chart(density(sizes, true), [1, longest], [1, longest]),
    "Box centres on the canvas": chart(density(centres, false), [0, WIDTH], [HEIGHT, 0]),
    "Samples by their number of boxes": chart(bars, [0, perSample.counts.length * perSample.step - 1], [0, most]),
  };
  for (const [title, plot] of Object.entries(plots)) {
    byId("plots").append(element("figure", {}, element("figcaption", {}, title), plot));
  }
}

// Filters

let matching = [];

function hasProblem(box, kind) {
  return box.sample.problems.some((p) => p.kind === kind && (p.box === null || p.box === box.number));
}

function isWanted(box) {
  const id = byId("class").value, kind = byId("problem").value;
  return box.selected && (id === "" || box.id === Number(id)) && (!kind || hasProblem(box, kind));
}

function isMatch(sample) {
  const split = byId("split").value, kind = byId("problem").value, name = byId("name").value.toLowerCase();
  return (!split || sample.split === split) && (!kind || sample.kinds.includes(kind))
    && sample.path.toLowerCase().includes(name) && (byId("class").value === "" || sample.boxes.some(isWanted));
}

function offer(id, valuesOf, textOf = (value) => value) {
  const groups = grouped(data.samples.flatMap((sample) => [...new Set(valuesOf(sample))]), (value) => value);
  const values = [...groups.keys()].sort((a, b) => textOf(a).localeCompare(textOf(b), "en", { numeric: true }));
  byId(id).append(new Option("All", ""), ...values.map((v) => new Option(`${textOf(v)} (${groups.get(v).length})`, v)));
}

function update() {
  matching = data.samples.filter(isMatch);
  const isCrops = byId("view").value === "crops";
  byId("count").textContent = `${matching.length.toLocaleString("en")} of ${count(data.samples.length, "sample")}`;
  byId("gallery").hidden = isCrops;
  byId("crops").hidden = !isCrops;
  byId("gallery").replaceChildren(...(isCrops ? [] : matching.map(card)));
  byId("crops").replaceChildren(...(isCrops ? cropSections() : []));
}

// Gallery and crops

const outline = (boxes) => boxes.map((b) => `M${b.cx - b.w / 2} ${b.cy - b.h / 2}h${b.w}v${b.h}h${-b.w}z`).join("");

function picture(sample, withBoxes = true) {
  const overlay = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}` });
  for (const boxes of grouped(withBoxes ? sample.boxes : [], (box) => `${box.id} ${isWanted(box)}`).values()) {
    const kind = isWanted(boxes[0]) ? "box" : "box faint";
    overlay.append(shape("path", { class: kind, d: outline(boxes), stroke: data.classes[boxes[0].id][1] }));
  }
  const frame = element("div", { className: "picture" }, element("img", { alt: "", loading: "lazy", src: source(sample) }), overlay);
  frame.style.aspectRatio = `${WIDTH} / ${HEIGHT}`;
  return frame;
}

function card(sample) {
  return element(
    "button", { className: "card", title: sample.path, onclick: () => enlarge(sample) }, picture(sample),
    element("small", {}, `${sample.index}: ${sample.path.split(/[/\\]/).pop()}`),
    element("small", { className: "problem" }, sample.kinds.join(", ")),
  );
}

function crop(box) {
  const canvas = element("canvas", { width: CROP_SIDE, height: CROP_SIDE }), image = new Image();
  image.onload = () => {
    const pen = canvas.getContext("2d"), zoom = CROP_SIDE / (1.25 * Math.max(box.w, box.h, 8));
    pen.setTransform(zoom, 0, 0, zoom, CROP_SIDE / 2 - box.cx * zoom, CROP_SIDE / 2 - box.cy * zoom);
    pen.drawImage(image, 0, 0, WIDTH, HEIGHT);
    pen.lineWidth = 2 / zoom;
    pen.strokeStyle = data.classes[box.id][1];
    pen.strokeRect(box.cx - box.w / 2, box.cy - box.h / 2, box.w, box.h);
  };
  image.src = source(box.sample);
  const title = `${box.sample.index}: ${box.sample.path}`;
  return element("button", { className: "crop", title, ariaLabel: title, onclick: () => enlarge(box.sample, box) }, canvas);
}

function cropSections() {
  const groups = grouped(matching.flatMap((sample) => sample.boxes.filter(isWanted)), (box) => box.id);
  return [...groups].sort(([a], [b]) => a - b).map(([id, boxes]) => {
    boxes.sort((a, b) => b.oddness - a.oddness);
    const heading = element("h2", {}, patch(id), `${data.classes[id][0]}: ${count(boxes.length, "box", "boxes")}, odd sizes first`);
    const more = element("button", {}, "More"), row = element("div", { className: "row" }, more);
    const add = (most) => {
      more.before(...boxes.splice(0, most).map(crop));
      more.hidden = !boxes.length;
    };
    more.onclick = () => add(CROPS_AT_ONCE);
    add(groups.size > 8 ? CROPS_AT_ONCE / 6 : CROPS_AT_ONCE);
    return element("section", {}, heading, row);
  });
}

// The large view

let current = null;

function gridLines(stride) {
  const steps = (side) => Array.from({ length: side / stride - 1 }, (_, n) => (n + 1) * stride);
  return [...steps(WIDTH).map((x) => `M${x} 0V${HEIGHT}`), ...steps(HEIGHT).map((y) => `M0 ${y}H${WIDTH}`)].join("");
}

function enlarge(sample, marked) {
  current = sample;
  const frame = picture(sample, byId("show-boxes").checked), mark = shape("path", { class: "marked" });
  const point = (box) => mark.setAttribute("d", box ? outline([box]) : "");
  const item = (box, className, ...children) =>
    element("li", { className, tabIndex: 0, onmouseenter: () => point(box), onfocus: () => point(box), onmouseleave: () => point() }, ...children);
  if (byId("grid").value) frame.lastChild.prepend(shape("path", { class: "grid", d: gridLines(Number(byId("grid").value)) }));
  frame.lastChild.append(mark);
  point(marked);

  byId("large-title").textContent = `${sample.index}: ${sample.path} (${sample.split})`;
  byId("large-picture").replaceChildren(frame);
  byId("large-place").textContent = sample.place[0] === null ? "" : `From ${place(...sample.place)}`;
  byId("large-problems").replaceChildren(...sample.problems.map((p) =>
    item(sample.boxes[p.box], "problem", `${p.kind}: ${p.message}${p.file === null ? "" : ` (${place(p.file, p.line)})`}`)));
  byId("large-boxes").replaceChildren(...sample.boxes.slice(0, MOST_LISTED).map((box) => {
    const line = sample.lines[box.number], from = line === null ? "" : typeof line === "number" ? `, line ${line}` : `, ${line}`;
    return item(box, "", patch(box.id), `${data.classes[box.id][0]}, ${Math.round(box.w)}×${Math.round(box.h)}${from}`);
  }));
  if (sample.boxes.length > MOST_LISTED) byId("large-boxes").append(element("li", {}, `and ${sample.boxes.length - MOST_LISTED} more`));
  if (!byId("large").open) byId("large").showModal();
}

function step(by) {
  enlarge(matching[(matching.indexOf(current) + by + matching.length) % matching.length]);
}

function onKey(event) {
  const grid = byId("grid");
  const actions = {
    arrowleft: () => step(-1),
    arrowright: () => step(1),
    b: () => byId("show-boxes").click(),
    g: () => {
      grid.selectedIndex = (grid.selectedIndex + 1) % grid.length;
      enlarge(current);
    },
  };
  const action = actions[event.key.toLowerCase()];
  if (action && byId("large").open && !(event.ctrlKey || event.metaKey || event.altKey)) {
    event.preventDefault();
    action();
  }
}

// Start

const leftOut = data.matching - data.samples.length;
document.title = byId("title").textContent = data.title;
byId("summary").textContent = data.summary.join("\n");
byId("held").textContent = leftOut
  ? `This page holds ${count(data.samples.length, "sample")} of ${data.matching.toLocaleString("en")}, and left out `
    + `${leftOut.toLocaleString("en")}. The plots count all. For others, run show with --page, --split, --class or --problem.`
  : `This page holds all ${count(data.samples.length, "sample")}.`;
byId("statistics").open = innerWidth > 700;
showPlots(data.plots);
offer("class", (sample) => sample.boxes.filter((box) => box.selected).map((box) => box.id), (id) => data.classes[id][0]);
offer("split", (sample) => [sample.split]);
offer("problem", (sample) => sample.kinds);
byId("grid").append(new Option("None", ""), ...data.strides.map((s) => new Option(`${WIDTH / s}×${HEIGHT / s}`, s)));
byId("filters").oninput = update;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("show-boxes").onchange = byId("grid").onchange = () => enlarge(current);
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("close").onclick = () => byId("large").close();
document.addEventListener("keydown", onKey);
update();
