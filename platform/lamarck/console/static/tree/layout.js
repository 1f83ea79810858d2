// Places agents: a column for each generation, a row for each childless agent.

export function layOut(rows, livingOnly) {
  const byName = new Map();
  for (const [name, parentName, status, origin, passed, tried, earns, fitness] of rows) {
    const parent = byName.get(parentName);
    const node = { name, parent, status, origin, passed, tried, earns, fitness, children: [] };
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
  rank(nodes.filter((node) => node.fitness !== null));
  return { nodes, columns, rows: top.nextRow };
}

// As culls do, earners first. Colour goes by rank, or one rich agent would make the rest alike.
function rank(living) {
  living.sort((a, b) => a.earns - b.earns || a.fitness - b.fitness);
  let below = 0;
  for (const tied of Map.groupBy(living, (node) => `${node.earns} ${node.fitness}`).values()) {
    const middle = below + (tied.length - 1) / 2;
    for (const node of tied) node.standing = living.length > 1 ? middle / (living.length - 1) : 1;
    below += tied.length;
  }
}
