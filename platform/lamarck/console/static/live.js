// Keeps the page current: the server says that something changed, and the page is fetched again.
import { morph } from "./morph.js";

const SHORTEST_REST_MS = 1000;
// A page that is slow to make is fetched less often, which leaves the server to the agents.
const REST_PER_MS_OF_WORK = 20;

const isLive = (page = document) => page.getElementById("main").hasAttribute("data-live");
// Pages that draw themselves add what fetches their data.
export const followers = [];
let queue = Promise.resolve();

// One at a time, so that an older answer never lands on a newer one.
export function refresh(whole = isLive()) {
  queue = queue.then(() => fetchAgain(whole)).catch(() => {});
  return queue;
}

async function fetchAgain(whole) {
  const reply = await fetch(whole ? location.href : "/frame");
  if (reply.status === 401) return location.reload();
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok) return;
  const mayMove = whole && !document.querySelector("#page dialog[open]");
  for (const id of ["header", "notices", ...(mayMove ? ["page"] : [])]) {
    morph(document.getElementById(id), fresh.getElementById(id));
  }
  // The page's state may have changed whether it follows, as when an episode ends.
  if (mayMove) document.getElementById("main").toggleAttribute("data-live", isLive(fresh));
  await Promise.all(followers.map((follow) => follow()));
  const inbox = '#tabs [href="/inbox"]';
  document.querySelector(inbox)?.replaceChildren(...fresh.querySelector(inbox).childNodes);
}

let stale = false;
let busy = false;

export async function catchUp() {
  stale = true;
  if (busy) return;
  busy = true;
  while (stale) {
    stale = false;
    const began = performance.now();
    await refresh();
    const rest = Math.max(SHORTEST_REST_MS, REST_PER_MS_OF_WORK * (performance.now() - began));
    await new Promise((resume) => setTimeout(resume, Math.min(rest, 10_000)));
  }
  busy = false;
}

let stream;
let doubt;

// Browsers allow six connections to a server, so a hidden tab gives its own up.
export function listen() {
  const offline = document.getElementById("offline");
  stream?.close();
  clearTimeout(doubt);
  doubt = null;
  if (document.hidden) return;
  stream = new EventSource("/live");
  stream.onmessage = () => {
    clearTimeout(doubt);
    doubt = null;
    offline.hidden = true;
    catchUp();
  };
  stream.onerror = () => {
    doubt ??= setTimeout(() => {
      offline.hidden = false;
      catchUp();
      listen();
    }, 5000);
  };
}
