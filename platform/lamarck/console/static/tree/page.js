import { followers } from "../live.js";
import { Camera } from "./camera.js";
import { draw } from "./drawing.js";
import { layOut } from "./layout.js";

const ZOOM_STEP = 1.6;
const REACH_PIXELS = 18;
const LEGENDS = { fitness: ["least fit", "fittest"], rate: ["0%", "100%"], lineage: ["a colour for each lineage", ""] };

const canvas = document.getElementById("tree");
const form = document.getElementById("tree-controls");
const controls = form.elements;
const camera = new Camera();
const size = () => [canvas.clientWidth, canvas.clientHeight];
const middle = () => size().map((length) => length / 2);
const pageOf = (node) => `/agents/${encodeURIComponent(node.name)}`;
let rows, tree, chosen, frame;

function paint() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => draw(canvas, tree, camera, { chosen, colour: controls.colour.value }));
  const legend = document.getElementById("tree-legend");
  legend.dataset.by = controls.colour.value;
  legend.querySelectorAll("span").forEach((end, n) => (end.textContent = LEGENDS[legend.dataset.by][n]));
}

function choose(node) {
  chosen = node;
  const line = document.getElementById("tree-chosen");
  const living = tree.nodes.filter((each) => each.status !== "dead").length;
  line.textContent = `${tree.nodes.length.toLocaleString()} shown, ${living.toLocaleString()} living`;
  if (node) {
    const link = Object.assign(document.createElement("a"), { href: pageOf(node), textContent: node.name, className: "name" });
    const fitness = node.fitness === null ? [] : [`fitness ${(node.fitness / 1e9).toLocaleString("en", { style: "currency", currency: "USD", maximumSignificantDigits: 2 })}`];
    const about = [node.status, `generation ${node.depth}`, `passed ${node.passed} of ${node.tried}`, ...fitness, node.origin];
    line.replaceChildren(link, ` · ${about.join(" · ")}`);
  }
  paint();
}

function arrange(refit) {
  tree = layOut(rows, controls.show.value === "living");
  document.getElementById("tree-empty").hidden = rows.length > 0;
  if (refit) camera.fit(tree, ...size());
  choose(tree.nodes.find((node) => node.name === chosen?.name));
}

function reveal(node) {
  const [width, height] = size();
  const [x, y] = [camera.x(node), camera.y(node)];
  while (camera.level < 1 && (camera.row < 26 || camera.column < 130)) camera.zoom(1.1, x, y);
  if (camera.level || x < 0 || x > width - 100 || y < 20 || y > height - 20) camera.centre(node, width, height);
  choose(node);
}

function find() {
  const typed = controls.agent.value.trim().toLowerCase();
  const named = (test) => tree.nodes.find((node) => test(node.name.toLowerCase()));
  const node = typed && (named((name) => name === typed) ?? named((name) => name.includes(typed)));
  if (node) reveal(node);
  else choose(undefined);
}

function zoom(factor, [x, y] = middle()) {
  camera.zoom(factor, x, y);
  if (!camera.level && factor < 1) camera.fit(tree, ...size());
  paint();
}

function nearest(x, y) {
  const distance = (node) => Math.hypot(camera.x(node) - x, camera.y(node) - y);
  return tree.nodes.filter((node) => distance(node) < REACH_PIXELS).sort((a, b) => distance(a) - distance(b))[0];
}

function neighbour(key) {
  if (!chosen) return tree.nodes[0];
  const column = tree.columns.get(chosen.depth);
  const place = column.indexOf(chosen);
  return { ArrowLeft: chosen.parent, ArrowRight: chosen.children[0], ArrowUp: column[place - 1], ArrowDown: column[place + 1] }[key];
}

async function load() {
  const reply = await fetch("/tree/nodes");
  if (!reply.ok) return;
  rows = await reply.json();
  arrange(!camera.moved);
}

await load();
find();

const fingers = new Map();
let travelled = 0;
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  fingers.set(event.pointerId, [event.offsetX, event.offsetY]);
  travelled = 0;
};
canvas.onpointermove = ({ pointerId, offsetX: x, offsetY: y }) => {
  if (!fingers.has(pointerId)) return;
  const [oldX, oldY] = fingers.get(pointerId);
  const other = [...fingers].find(([id]) => id !== pointerId)?.[1];
  fingers.set(pointerId, [x, y]);
  travelled += Math.hypot(x - oldX, y - oldY);
  if (other) zoom(Math.hypot(x - other[0], y - other[1]) / Math.hypot(oldX - other[0], oldY - other[1]) || 1, other);
  else camera.pan(x - oldX, y - oldY);
  paint();
};
canvas.onpointerup = canvas.onpointercancel = (event) => fingers.delete(event.pointerId);
canvas.onclick = (event) => travelled < 5 && choose(nearest(event.offsetX, event.offsetY));
canvas.ondblclick = () => chosen && location.assign(pageOf(chosen));
canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 300), [event.offsetX, event.offsetY]);
};
canvas.onkeydown = (event) => {
  const { key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Enter" && chosen) location.assign(pageOf(chosen));
  else if ("+=-".includes(key)) zoom(key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP);
  else if (key.startsWith("Arrow") && neighbour(key)) reveal(neighbour(key));
  else if (!key.startsWith("Arrow")) return;
  event.preventDefault();
};
form.onsubmit = (event) => event.preventDefault();
controls.agent.oninput = find;
controls.colour.onchange = paint;
controls.show.onchange = controls.fit.onclick = () => arrange(true);
controls.in.onclick = () => zoom(ZOOM_STEP);
controls.out.onclick = () => zoom(1 / ZOOM_STEP);
new ResizeObserver(() => arrange(!camera.moved)).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").onchange = paint;
followers.push(load);
