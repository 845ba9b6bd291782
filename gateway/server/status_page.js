// Keeps the status page up to date. It changes only what differs, so scroll, focus and a selection stay.
"use strict";

const REFRESH_MS = 3000;
const TYPING_MS = 150;
// Longer than the admin server takes to give up on a request.
const PATIENCE_MS = 6000;

const filter = document.getElementById("filter");
const notices = document.getElementById("notices");
let answeredAt = new Date();
let timer;
let request;

// Makes `old` like `fresh`. Children are paired by their id, or else by their tag and class, in order.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType === Node.TEXT_NODE) {
    const wasSelected = getSelection().anchorNode === old && `${getSelection()}`.trim() === old.data.trim();
    old.data = fresh.data;
    if (wasSelected) getSelection().selectAllChildren(old.parentNode);
    return;
  }
  for (const {name, value} of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const keyOf = node => node.id || `${node.nodeName}.${node.className}`;
  const spare = new Map();
  for (const child of old.childNodes) spare.set(keyOf(child), [...spare.get(keyOf(child)) ?? [], child]);
  const children = [...fresh.childNodes].map(child => {
    const twin = spare.get(keyOf(child))?.shift();
    if (twin) update(twin, child);
    return twin ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  arrange(old, children);
}

// A node that is moved loses its focus and selection, so the others move around it.
function arrange(parent, children) {
  let next = parent.firstChild;
  for (const child of children) {
    if (child.contains(document.activeElement) || child.contains(getSelection().anchorNode)) {
      while (next && next !== child) {
        next = next.nextSibling;
        (next?.previousSibling ?? parent.lastChild).remove();
      }
    }
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function showStale() {
  const notice = document.createElement("p");
  notice.textContent = `The gateway does not answer. These figures are from ${answeredAt.toLocaleString()}.`;
  if (notices.textContent !== notice.textContent) notices.replaceChildren(notice);
  for (const time of document.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleTimeString();
  }
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const own = request = new AbortController();
  timer = setTimeout(() => own.abort(), PATIENCE_MS);
  try {
    const answer = await fetch(location.href, {signal: own.signal});
    if (!answer.ok) throw new Error(answer.statusText);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    for (const part of ["#notices", "main"]) update(document.querySelector(part), page.querySelector(part));
    answeredAt = new Date();
  } catch {
    if (own !== request) return;
    showStale();
  }
  refreshIn(REFRESH_MS);
}

function refreshIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(() => document.hidden || refresh(), delay);
}

// The filter lives in the address, so that Back, a reload and a bookmark keep it.
filter.addEventListener("input", () => {
  const address = new URL(location);
  address.searchParams.set("filter", filter.value);
  history.replaceState(null, "", address);
  refreshIn(TYPING_MS);
});
filter.form.addEventListener("submit", event => event.preventDefault());
addEventListener("popstate", () => {
  filter.value = new URLSearchParams(location.search).get("filter") ?? "";
  refreshIn(0);
});
document.addEventListener("visibilitychange", () => refreshIn(0));

// Unlike navigator.clipboard, this works over plain HTTP from another machine.
document.addEventListener("click", ({target}) => {
  if (!target.matches(".copy button")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  if (document.execCommand("copy")) target.textContent = "Copied";
});

// What a link or the Tab key scrolls to must not end up under the header.
new ResizeObserver(([{target}]) => {
  document.documentElement.style.scrollPaddingTop = `${target.offsetHeight + 8}px`;
}).observe(document.querySelector("header"));

refreshIn(REFRESH_MS);
