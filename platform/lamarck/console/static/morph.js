// Makes one element like another in place, so that focus, scrolling and typed text survive.

const keyOf = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;

export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  // Neither a dialog nor a complaint may change while it is being read.
  if (old.matches("dialog[open], form:has(> .problem)")) return;
  copyAttributes(old, fresh);
  let place = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    const match = matchFrom(place, node);
    if (!match) {
      old.insertBefore(node, place);
      continue;
    }
    while (place !== match) place = drop(place);
    morph(match, node);
    place = match.nextSibling;
  }
  while (place) place = drop(place);
}

function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// An element with an id is looked for further on, and white space is never worth keeping.
function matchFrom(place, node) {
  const isElement = node.nodeType === Node.ELEMENT_NODE;
  for (let next = place; next; next = next.nextSibling) {
    if (keyOf(next) === keyOf(node)) return next;
    if (!isElement || (next.nodeType === Node.ELEMENT_NODE && !node.hasAttribute("id"))) break;
  }
  return null;
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}
