// Places agents: a column for each generation, a row for each childless agent.

export function layOut(rows, livingOnly) {
  const byName = new Map();
  for (const [name, parentName, status, origin, passed, tried, fitness] of rows) {
    const parent = byName.get(parentName);
    const node = { name, parent, status, origin, passed, tried, fitness, children: [] };
    node.depth = parent ? parent.depth + 1 : 0;
    node.lineage = parent ? parent.lineage : name;
    byName.set(name, node);
  }
  // Parents come first, so one pass each way does the work of a recursion of any depth.
  let nodes = [...byName.values()];
  for (const node of nodes.toReversed()) {
    node.kept ||= !livingOnly || node.status !== "dead";
    node.leaves ||= 1;
    if (node.kept && node.parent) {
      node.parent.kept = true;
      node.parent.leaves = (node.parent.leaves ?? 0) + node.leaves;
    }
  }
  nodes = nodes.filter((node) => node.kept);
  const top = { nextRow: 0, children: [] };
  for (const node of nodes) {
    const above = node.parent ?? top;
    node.row = node.nextRow = above.nextRow;
    above.nextRow += node.leaves;
    above.children.push(node);
    node.hue = node.parent?.hue ?? (170 + 137.5 * (top.children.length - 1)) % 360;
  }
  for (const node of nodes.toReversed()) {
    if (node.children.length) node.row = (node.children[0].row + node.children.at(-1).row) / 2;
  }
  const columns = Map.groupBy(nodes.toSorted((a, b) => a.row - b.row), (node) => node.depth);
  const fit = nodes.filter((node) => node.fitness !== null).sort((a, b) => a.fitness - b.fitness);
  // By rank, so that one rich agent does not leave all the others the same colour.
  fit.forEach((node, place) => {
    const tied = place && fit[place - 1].fitness === node.fitness;
    node.standing = tied ? fit[place - 1].standing : place / Math.max(1, fit.length - 1);
  });
  return { nodes, columns, rows: top.nextRow };
}
