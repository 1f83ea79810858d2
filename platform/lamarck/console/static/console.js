// Forms, dialogs and messages. Text from the server is only ever set as text.
import { catchUp, listen, refresh } from "./live.js";

// Signing in leads to /#key=KEY: see door.py. No later link can replace the key.
const session = document.querySelector('meta[name="session"]').content;
if (location.hash.startsWith("#key=")) {
  if (!localStorage.getItem(session)) localStorage.setItem(session, location.hash.slice(5));
  history.replaceState(null, "", location.pathname);
}

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
let fading;

function toast(message) {
  const box = document.getElementById("toast");
  box.textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => box.replaceChildren(), 6000);
}

function reveal(message, secret) {
  const field = make("textarea", { value: secret, readOnly: true, rows: 3, ariaLabel: message });
  const form = make("form", { method: "dialog" });
  form.append(make("p", { textContent: message }), field, make("button", { textContent: "Done" }));
  const dialog = make("dialog", { ariaLabel: message, onclose: () => dialog.remove() });
  dialog.append(form);
  document.body.append(dialog);
  dialog.showModal();
  field.select();
}

async function post(form) {
  const hasFiles = form.querySelector('input[type="file"]');
  const fields = new FormData(form);
  try {
    const reply = await fetch(form.getAttribute("action"), {
      method: "POST",
      headers: { "X-CSRF-Token": localStorage.getItem(session) ?? "" },
      body: hasFiles ? fields : new URLSearchParams(fields),
    });
    return { ok: reply.ok, ...(await reply.json()) };
  } catch {
    return { ok: false, message: "The server does not answer. This may not have been done." };
  }
}

async function submit(form) {
  form.querySelector(".problem")?.remove();
  form.ariaBusy = "true";
  const answer = await post(form);
  form.ariaBusy = null;
  if (!answer.ok) {
    const problem = make("p", { className: "problem", role: "alert", textContent: answer.message });
    const buttons = form.querySelector(":scope > .actions");
    return form.matches(".inline") ? toast(answer.message) : form.insertBefore(problem, buttons);
  }
  form.closest("dialog")?.close();
  if (answer.go) {
    sessionStorage.setItem("message", answer.message);
    return location.assign(answer.go);
  }
  await refresh(form.closest("#page") ? true : undefined);
  form.reset();
  if (answer.reveal) reveal(answer.message, answer.reveal);
  else toast(answer.message);
}

// A search that has found nothing yet goes on by itself, in place, so the kill switch stays usable.
async function searchOn() {
  for (let onwards; (onwards = document.querySelector("a[data-goes-on]")); ) {
    if (onwards.href === location.href) return;
    history.replaceState(null, "", onwards.href);
    await refresh(true);
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (!form.ariaBusy) submit(form);
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-opens]")) document.getElementById(target.dataset.opens).showModal();
  if (target.matches("[data-closes]")) target.closest("dialog").close();
});

document.addEventListener(
  "close",
  ({ target }) => {
    target.querySelector(".problem")?.remove();
    catchUp();
  },
  true,
);

for (const current of document.querySelectorAll(".segments [aria-current]")) {
  const row = current.closest("nav");
  row.scrollLeft = current.offsetLeft - (row.clientWidth - current.clientWidth) / 2;
}
searchOn();
toast(sessionStorage.getItem("message") ?? "");
sessionStorage.removeItem("message");
document.addEventListener("visibilitychange", listen);
listen();
