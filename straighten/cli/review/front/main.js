// Joins the parts, and says what each key and button does.
/** @import {Run} from "./types.js" */
import { element, input } from "./elements.js";
import { splitAngle } from "./geometry.js";
import { listenToKeys } from "./keys.js";
import { angleOf, withAngle } from "./orders.js";
import { Overview } from "./overview.js";
import { drawApplying, drawCounts, drawFacts } from "./panels.js";
import { Review } from "./review.js";
import { saved } from "./saved.js";
import { served } from "./served.js";
import { Viewer } from "./viewer.js";

const PAN_STEP = 120;

/** @type {Run} */
const run = JSON.parse(element("run").textContent ?? "");
const review = new Review(run, run.entries ? saved : served);
const viewer = new Viewer(review);
const overview = new Overview(review, () => setView("photo"));

const inOverview = () => document.body.dataset.view === "overview";
/** @param {string} id */
const dialog = (id) => /** @type {HTMLDialogElement} */ (element(id));

/** @param {string} view */
function setView(view) {
  document.body.dataset.view = view;
  review.moveTo(review.index);
  overview.reveal();
  element(inOverview() ? "overview" : "stage").focus();
}

/** A key must not decide what cannot be seen. @param {() => void} work */
function ifOnScreen(work) {
  if ((inOverview() ? overview : viewer).isOnScreen) work();
  overview.reveal();
}

/** @param {number} index @param {boolean} selects */
function go(index, selects) {
  review.moveTo(index, selects && inOverview());
  overview.reveal();
}

/** With Shift, the arrows select in the overview, and look around a zoomed photo.
 * @param {number} x @param {number} y @param {boolean} shift */
function step(x, y, shift) {
  if (shift && viewer.isZoomed && !inOverview()) viewer.panBy(-x * PAN_STEP, -y * PAN_STEP);
  else go(review.index + x + y * (inOverview() ? overview.columns : 1), shift);
}

/** @param {"accept" | "reject"} verdict */
function settle(verdict) {
  ifOnScreen(() => {
    review[verdict](review.selection);
    if (!review.trouble) review.moveTo(Math.max(review.index, review.anchor ?? 0) + 1);
  });
}

/** @param {(turn: number, tilt: number) => number} angle @param {unknown} [gesture] */
function adjust(angle, gesture) {
  ifOnScreen(() =>
    review.decide(
      review.selection,
      (entry) => {
        const order = review.orderFor(entry);
        return {
          verdict: "accepted",
          order: withAngle(entry, order, angle(...splitAngle(angleOf(order)))),
        };
      },
      gesture,
    ),
  );
}

/** @param {number} degrees */
function nudge(degrees) {
  if (!review.current?.noTilt) adjust((turn, tilt) => turn + tilt + degrees);
}

/** @param {boolean} shown */
function showBefore(shown) {
  viewer.showsBefore = shown;
  viewer.draw();
}

/** @type {Record<string, (shift: boolean) => unknown>} */
const ACTIONS = {
  previous: (shift) => step(-1, 0, shift),
  next: (shift) => step(1, 0, shift),
  up: (shift) => step(0, -1, shift),
  down: (shift) => step(0, 1, shift),
  first: (shift) => go(0, shift),
  last: (shift) => go(review.shown.length, shift),
  accept: () => settle("accept"),
  reject: () => settle("reject"),
  acceptAll: () =>
    inOverview() && review.accept(review.shown.filter((entry) => !review.decisionOn(entry))),
  rejectAll: () =>
    inOverview() && review.reject(review.shown.filter((entry) => !review.decisionOn(entry))),
  reset: () => ifOnScreen(() => review.decide(review.selection, () => null)),
  undo() {
    review.undo();
    overview.reveal();
  },
  turnLeft: () => adjust((turn, tilt) => turn + tilt + 90),
  turnRight: () => adjust((turn, tilt) => turn + tilt - 90),
  nudgeLeft: (shift) => nudge(shift ? 1 : 0.1),
  nudgeRight: (shift) => nudge(shift ? -1 : -0.1),
  noTilt: () => adjust((turn) => turn),
  type: () => input("tilt").select(),
  line() {
    viewer.drawsLine = !viewer.drawsLine && !review.current?.noTilt;
    review.changed();
  },
  before: () => showBefore(true),
  zoom: () => viewer.zoom(),
  grid() {
    document.body.classList.toggle("gridless");
    review.changed();
  },
  switch: () => setView(inOverview() ? "photo" : "overview"),
  open: () => setView("photo"),
  close: () => setView("overview"),
  help: () => dialog("help").showModal(),
  apply() {
    dialog("applying").showModal();
    drawApplying(review);
  },
  confirm: () => review.backend.apply(),
  quit: () => review.backend.quit?.(),
};

review.addEventListener("progress", () => {
  drawCounts(review);
  drawApplying(review);
});
review.addEventListener("change", () => {
  for (const draw of [drawCounts, drawFacts, drawApplying]) draw(review);
  viewer.draw();
  overview.draw();
  const pressed = {
    line: viewer.drawsLine,
    zoom: viewer.isZoomed,
    grid: !document.body.classList.contains("gridless"),
    switch: inOverview(),
  };
  for (const [id, isPressed] of Object.entries(pressed))
    element(`${id}-button`).ariaPressed = String(isPressed);
});
listenToKeys(
  (action, event) => {
    // A held key would decide photos that nobody has seen.
    if (!(event.repeat && /^(accept|reject)/.test(action))) ACTIONS[action](event.shiftKey);
  },
  () => showBefore(false),
);
addEventListener("click", (event) => {
  const button = /** @type {HTMLElement} */ (event.target).closest("button");
  if (!button?.dataset.action) return;
  // After a click, Enter belongs to the photo again.
  if (event.detail && !button.closest("dialog")) button.blur();
  ACTIONS[button.dataset.action](event.shiftKey);
});
element("before-button").addEventListener("pointerdown", () => showBefore(true));
for (const end of ["pointerup", "pointerleave"])
  element("before-button").addEventListener(end, () => showBefore(false));

let sliding = {};
input("slider").addEventListener("input", () =>
  adjust((turn) => turn - input("slider").valueAsNumber, sliding),
);
input("slider").addEventListener("change", () => {
  sliding = {};
});
input("slider").addEventListener("pointerup", () => input("slider").blur());
input("tilt").addEventListener("change", () => {
  const tilt = input("tilt").valueAsNumber;
  if (Number.isFinite(tilt)) adjust((turn) => turn + tilt);
});
for (const id of ["status", "sort", "undecided"]) {
  element(id).addEventListener("change", () => {
    review.show({
      status: input("status").value,
      sort: input("sort").value,
      undecided: input("undecided").checked,
    });
    overview.reveal();
  });
}
review.changed();
