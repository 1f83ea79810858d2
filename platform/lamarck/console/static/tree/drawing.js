const LINE_HEIGHT = 12;
const dark = matchMedia("(prefers-color-scheme: dark)");

// The same ramp as #tree-legend. It also runs from pale to strong, for those who see no hue.
const ramp = (t) => `oklch(${dark.matches ? 0.6 + 0.24 * t : 0.8 - 0.33 * t} 0.13 ${65 + 125 * t})`;

function colourOf(node, by, theme) {
  if (node.status === "dead") return theme.faint;
  if (by === "lineage") return `oklch(${dark.matches ? 0.75 : 0.58} 0.14 ${node.hue})`;
  if (by === "rate") return node.tried ? ramp(node.passed / node.tried) : theme.card;
  return ramp(node.standing ?? 0);
}

function shortened(pen, text, width) {
  const full = pen.measureText(text).width;
  if (full <= width) return text;
  // The end of a name or a mutation says as much as its start.
  const half = Math.max(1, Math.floor((text.length * width) / full / 2) - 1);
  return `${text.slice(0, half)}…${text.slice(-half)}`;
}

function mutationLabel(pen, origin, width) {
  const [whole, knob, value] = origin.match(/(?<=^knob )(\S+): .* → (.*)/) ?? [origin];
  // A word explains itself, and a number needs its knob's name.
  const forms = knob ? [whole, `${knob} ${value}`, ...(isNaN(value) ? [value] : [])] : [whole];
  return forms.find((form) => pen.measureText(form).width <= width) ?? shortened(pen, forms.at(-1), width);
}

export function draw(canvas, tree, camera, { chosen, colour }) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  // A canvas cannot read CSS variables, so pages.css lends it these properties.
  const style = getComputedStyle(canvas);
  const theme = {
    text: style.color,
    quiet: style.textDecorationColor,
    faint: style.borderTopColor,
    accent: style.caretColor,
    card: style.backgroundColor,
  };
  const { x, y } = camera;
  const inView = (node) => y(node) > -30 && y(node) < height + 30 && x(node) > -200 && x(node) < width + camera.column;
  const radius = Math.max(2, Math.min(7, camera.row / 3, camera.column / 3));
  const elbow = Math.min(22, camera.column / 2);

  function trace(nodes, stroke, thickness) {
    pen.beginPath();
    for (const node of nodes) {
      const { parent } = node;
      if (!parent || Math.max(y(node), y(parent)) < 0 || Math.min(y(node), y(parent)) > height) continue;
      pen.moveTo(x(parent), y(parent));
      pen.lineTo(x(parent) + elbow, y(parent));
      pen.arcTo(x(parent) + elbow, y(node), x(node), y(node), Math.min(8, elbow, Math.abs(y(node) - y(parent))));
      pen.lineTo(x(node), y(node));
    }
    Object.assign(pen, { strokeStyle: stroke, lineWidth: thickness });
    pen.stroke();
  }

  function write(text, left, top, fill, font) {
    Object.assign(pen, { font: `${font} ${style.fontFamily}`, fillStyle: fill, strokeStyle: theme.card, lineWidth: 4, lineJoin: "round" });
    pen.strokeText(text, left, top);
    pen.fillText(text, left, top);
  }

  const descent = [];
  for (let node = chosen; node; node = node.parent) descent.push(node);
  trace(tree.nodes, theme.faint, camera.row < 1 ? 0.8 : 1.4);
  trace(descent, theme.accent, 2);

  const visible = tree.nodes.filter(inView);
  const isDead = (node) => node.status === "dead";
  for (const node of visible.toSorted((a, b) => isDead(b) - isDead(a))) {
    pen.beginPath();
    pen.arc(x(node), y(node), isDead(node) ? radius * 0.7 : radius, 0, 2 * Math.PI);
    pen.fillStyle = colourOf(node, colour, theme);
    pen.fill();
    Object.assign(pen, { strokeStyle: theme.quiet, lineWidth: 1 });
    if (colour === "rate" && !node.tried && !isDead(node)) pen.stroke();
  }
  if (chosen) {
    pen.beginPath();
    pen.arc(x(chosen), y(chosen), radius + 4, 0, 2 * Math.PI);
    Object.assign(pen, { strokeStyle: theme.accent, lineWidth: 2 });
    pen.stroke();
  }

  // Whoever matters most is labelled first, and a label that would overlap another is left out.
  const taken = [];
  function claim(left, top, wide) {
    const clear = taken.every(([l, t, w]) => Math.abs(t - top) >= LINE_HEIGHT || left > l + w + 4 || l > left + wide + 4);
    if (clear) taken.push([left, top, wide]);
    return clear;
  }
  const roomy = camera.row >= 12;
  const weight = (node) => (node === chosen ? Infinity : node.leaves);
  const notable = visible.filter((node) => roomy || node === chosen || node.leaves * camera.row > 90 && (!node.parent || camera.column > 60));
  const labelled = notable.sort((a, b) => weight(b) - weight(a)).slice(0, 600);
  for (const node of labelled) {
    pen.font = `600 12.5px ${style.fontFamily}`;
    const name = shortened(pen, node.name, 120);
    const wide = pen.measureText(name).width;
    const [left, top] = node.children.length ? [Math.max(x(node) - wide / 2, Math.min(4, x(node))), y(node) - radius - 6] : [x(node) + radius + 7, y(node) + 4];
    if (claim(left, top, wide)) write(name, left, top, isDead(node) ? theme.quiet : theme.text, "600 12.5px");
  }
  if (!roomy || camera.column < 100) return;
  for (const node of labelled.filter((each) => each.parent)) {
    pen.font = `11.5px ${style.fontFamily}`;
    const mutation = mutationLabel(pen, node.origin, camera.column - elbow - radius - 11);
    const [left, top] = [x(node.parent) + elbow + 9, y(node) + (camera.row >= 26 ? 14 : 4)];
    if (claim(left, top, pen.measureText(mutation).width)) write(mutation, left, top, theme.quiet, "11.5px");
  }
}
