// The user's decisions: taking them, showing them, and saving them as records for --apply.

const KEYS = {
  arrowup: "previous",
  arrowdown: "next",
  a: "accept",
  x: "reject",
  l: "turnLeft",
  r: "turnRight",
  arrowleft: "nudgeLeft",
  arrowright: "nudgeRight",
  0: "noTilt",
  u: "reset",
  g: "grid",
  d: "download",
};
// At 45° a tilt would become the next quarter turn, and the crop would change its shape.
const MAX_TILT = 44.9;

const find = (selector, within = document) => within.querySelector(selector);
const run = JSON.parse(find("#run").textContent);
const dialog = find("dialog");
const cards = [...document.querySelectorAll("article")];
const photoOf = (card) => run.photos[card.dataset.photo];
const nearScreen = new Set();
let current;

// Decisions

/** `afresh` drops the rest of the proposal: the regions to cut out, and the other pages' angles. */
function proposed(photo) {
  const verdict = photo.unsure ? "undecided" : "accepted";
  return { verdict, angle: photo.proposal, afresh: false };
}

const decisionOf = (photo) => photo.decision ?? proposed(photo);

function adjusted(photo, change) {
  const decision = decisionOf(photo);
  const [turn, tilt] = change(...splitAngle(decision.angle));
  return { ...decision, verdict: "accepted", angle: wrap(turn + tilt) };
}

function nudged(photo, step) {
  const limited = (tilt) => Math.max(-MAX_TILT, Math.min(MAX_TILT, tilt));
  return adjusted(photo, (turn, tilt) => [turn, limited(tilt + step)]);
}

const DECISIONS = {
  accept(photo) {
    const decision = decisionOf(photo);
    const kept = decision.verdict === "rejected" ? proposed(photo) : decision;
    return { ...kept, verdict: "accepted" };
  },
  // One print of a page is nothing without its region.
  reject: (photo) =>
    photo.order.part
      ? { ...decisionOf(photo), verdict: "rejected" }
      : { verdict: "rejected", angle: 0, afresh: true },
  turnLeft: (photo) => adjusted(photo, (turn, tilt) => [turn + 90, tilt]),
  turnRight: (photo) => adjusted(photo, (turn, tilt) => [turn - 90, tilt]),
  nudgeLeft: (photo, step) => nudged(photo, step),
  nudgeRight: (photo, step) => nudged(photo, -step),
  noTilt: (photo) => adjusted(photo, (turn) => [turn, 0]),
  reset: () => undefined,
};

/** The record for --apply, or null for a print that is not to be cut out. */
function orderOf(photo) {
  const { verdict, angle, afresh } = decisionOf(photo);
  if (verdict === "undecided") return photo.order;
  if (verdict === "rejected" && photo.order.part) return null;
  const order = { ...photo.order };
  if (afresh) {
    delete order.region;
    delete order.page_regions;
  }
  if (order.pages) {
    order.pages = [angle, ...order.pages.slice(1).map((other) => (afresh ? 0 : other))];
  }
  order.applied = order.pages?.find(Boolean) ?? angle;
  return order;
}

function isOverruled(photo) {
  const effect = (order) =>
    JSON.stringify([order?.pages ?? order?.applied, order?.page_regions ?? order?.region]);
  return effect(orderOf(photo)) !== effect(photo.order);
}

// A reload or a closed tab must not cost an evening's work.

const storageKey = `straighten-${run.id}`;
let unsaved = false;

function remember() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(run.photos.map((photo) => photo.decision)));
  } catch {
    unsaved = true;
  }
}

function recall() {
  try {
    const decisions = JSON.parse(localStorage.getItem(storageKey)) ?? [];
    decisions.forEach((decision, index) => (run.photos[index].decision = decision));
  } catch {
    // The browser forbids storage, so the page starts from the proposals.
  }
}

// Showing

function inWords(angle) {
  const [turn, tilt] = splitAngle(angle);
  const side = (value) => `${Math.abs(value)}° ${value > 0 ? "left" : "right"}`;
  const steps = [
    turn && `turn ${turn === 180 ? "180°" : side(turn)}`,
    tilt && `tilt ${side(Number(tilt.toFixed(2)))}`,
  ];
  return steps.filter(Boolean).join(", ") || "no rotation";
}

function noteOn(photo) {
  const order = orderOf(photo);
  if (!order) return "not cut out";
  const notes = [
    (order.pages ? order.page_regions?.[0] : order.region) && "cropped around the paper",
    order.pages && `page 1 is shown; the others get ${order.pages.slice(1).join("°, ")}°`,
    decisionOf(photo).verdict === "undecided" && `until accepted: ${inWords(order.applied)}`,
    photo.locked && "changed in place, with no original kept",
    photo.undoName && isOverruled(photo) && "needs --undo first",
  ];
  return notes.filter(Boolean).join(" · ");
}

function describe(card) {
  const photo = photoOf(card);
  const { verdict, angle, afresh } = decisionOf(photo);
  const isAdjusted = verdict === "accepted" && (afresh || angle !== photo.proposal);
  card.dataset.verdict = verdict;
  find(".verdict", card).textContent = isAdjusted ? "adjusted" : verdict;
  find(".angle", card).textContent = inWords(angle);
  find(".note", card).textContent = noteOn(photo);
}

/** Only cards near the screen have a canvas and buttons, so that thousands stay light. */
function furnish(card) {
  const photo = photoOf(card);
  const [image, canvas, controls] = ["img", "canvas", ".controls"].map((part) => find(part, card));
  if (!nearScreen.has(card)) {
    canvas.width = canvas.height = 0;
    return;
  }
  if (!photo.locked && !controls.firstChild) {
    controls.append(find("#controls").content.cloneNode(true));
  }
  const { angle, afresh } = decisionOf(photo);
  if (image.complete) drawCorrected(canvas, image, angle, run.crop, afresh ? null : photo.shownRegion);
  else image.onload = () => furnish(card);
}

const countOf = (verdict) => run.photos.filter((each) => decisionOf(each).verdict === verdict).length;

function showTally() {
  const counts = ["undecided", "accepted", "rejected"].map((each) => `${countOf(each)} ${each}`);
  find("#tally").textContent = counts.join(" · ");
}

function select(card) {
  current?.removeAttribute("aria-current");
  current = card;
  card?.setAttribute("aria-current", "true");
}

function reveal(card = current) {
  select(card);
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

// Downloading

function save(name, parts) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  link.download = name;
  link.click();
}

const toUndo = () => run.photos.filter((photo) => photo.undoName && isOverruled(photo));

function download() {
  // Named by the time, so that the commands shown never pick up an earlier download.
  const stamp = new Date().toLocaleString("sv").replace(/[-:]/g, "").replace(/\D+/, "-");
  const name = `decisions-${stamp}.jsonl`;
  // A photo that was changed in place, and may stay so, would only be refused.
  const open = run.photos.filter((photo) => !photo.undoName || isOverruled(photo));
  const orders = [...open.map(orderOf).filter(Boolean), ...run.skipped];
  save(name, orders.map((order) => `${JSON.stringify(order)}\n`));
  unsaved = false;

  const undecided = countOf("undecided");
  find("#undecided").textContent = `${undecided} still undecided. A guess counts only once accepted.`;
  find("#undecided").hidden = !undecided;
  find("#decisions-name").textContent = name;
  find("#undo-name").textContent = `undo-${stamp}.txt`;
  find("#undo").hidden = !toUndo().length;
  dialog.showModal();
}

function downloadUndo() {
  const bytes = (photo) => Uint8Array.from(`${atob(photo.undoName)}\0`, (c) => c.charCodeAt(0));
  save(find("#undo-name").textContent, toUndo().map(bytes));
}

// Input

const COMMANDS = {
  previous: () => reveal(cards[cards.indexOf(current) - 1]),
  next: () => reveal(cards[cards.indexOf(current) + 1]),
  grid() {
    const hidden = document.body.classList.toggle("no-grid");
    find("[data-action=grid]").setAttribute("aria-pressed", !hidden);
  },
  download,
  downloadUndo,
  close: () => dialog.close(),
};

function act(action, event) {
  if (action in COMMANDS) return COMMANDS[action]();
  if (!current || photoOf(current).locked) return;
  const photo = photoOf(current);
  photo.decision = DECISIONS[action](photo, event.shiftKey ? 1 : 0.1);
  describe(current);
  furnish(current);
  showTally();
  remember();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("nav a");
  const card = link ? find(`${link.hash} article`) : event.target.closest("article");
  if (card) select(card);
  const action = event.target.closest("[data-action]")?.dataset.action;
  if (action) act(action, event);
});

document.addEventListener("focusin", (event) => select(event.target.closest("article") ?? current));

document.addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (!action || dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act(action, event);
  if (action === "accept" || action === "reject") COMMANDS.next();
  else if (action in DECISIONS) reveal();
});

addEventListener("beforeunload", (event) => {
  if (unsaved) event.preventDefault();
});

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) nearScreen.add(target);
      else if (!nearScreen.delete(target)) continue;
      furnish(target);
    }
  },
  { rootMargin: "100% 0px" },
);

recall();
for (const card of cards) {
  describe(card);
  watcher.observe(card);
}
select(cards[0]);
showTally();
