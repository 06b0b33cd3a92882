// The counts above the photos, the facts below them, and the dialog for applying.
/** @import {Review} from "./review.js" */
import { counted, element, input, made, stateOf, titleOf } from "./elements.js";
import { splitAngle } from "./geometry.js";
import { angleOf, areAlike, inWords, sizeOfChange } from "./orders.js";

/** @param {string} selector @param {boolean} disabled */
function disable(selector, disabled) {
  for (const control of document.querySelectorAll(selector)) {
    control.toggleAttribute("disabled", disabled);
  }
}

/** Files are counted, as the command counts them. @param {Review} review */
export function drawCounts(review) {
  /** @type {Record<string, number>} */
  const counts = { all: 0 };
  let left = 0;
  for (const entry of review.entries.values()) {
    for (const status of ["all", entry.status])
      counts[status] = (counts[status] ?? 0) + entry.names.length;
    if (!entry.locked && !review.decisionOn(entry)) left += 1;
  }
  for (const option of /** @type {HTMLSelectElement} */ (element("status")).options) {
    const text = `${option.dataset.label} (${counts[option.value] ?? 0})`;
    if (option.text !== text) option.text = text;
  }
  const { judging, judged, total } = review.progress;
  element("left").textContent = judging ? `${judged} of ${total} judged` : `${left} left`;
  element("trouble").textContent = review.trouble;
  disable("[data-action=undo]", !review.canUndo);
}

/** @param {Review} review */
export function drawFacts(review) {
  const entry = review.current;
  const selected = review.selection.length;
  disable("[data-decides]", !entry || Boolean(entry.locked || review.trouble));
  if (entry?.noTilt) disable("[data-tilts]", true);
  element("place").textContent = entry ? `${review.index + 1} / ${review.shown.length}` : "";
  element("name").textContent = selected > 1 ? `${selected} selected` : entry ? titleOf(entry) : "";
  element("name").title = entry?.names.map((name) => `${entry.folder}/${name}`).join("\n") ?? "";
  [document.body.dataset.state, element("state").textContent] = entry
    ? stateOf(review, entry)
    : ["", ""];
  if (!entry) return element("facts").replaceChildren();
  const order = review.orderFor(entry);
  const [turn, tilt] = splitAngle(angleOf(entry.proposal));
  /** @param {string} what @param {number | null} confidence */
  const sure = (what, confidence) =>
    confidence !== null && `${what} ${Math.floor(100 * confidence)}% sure`;
  const facts = [
    entry.size && inWords(order),
    areAlike(order, entry.proposal) && [
      sure(turn ? "turn" : "upright", entry.turnConfidence),
      tilt && sure("tilt", entry.tiltConfidence),
    ],
    entry.locked ?? entry.reason,
    entry.noTilt && !entry.reason?.includes(entry.noTilt) && `no tilt: ${entry.noTilt}`,
  ];
  element("facts").textContent = facts.flat().filter(Boolean).join(" · ");
  const shownTilt = String(splitAngle(angleOf(order))[1]);
  input("slider").value = String(-shownTilt);
  if (document.activeElement !== input("tilt")) input("tilt").value = shownTilt;
}

/** @param {Review} review */
export function drawApplying(review) {
  if (!(/** @type {HTMLDialogElement} */ (element("applying")).open)) return;
  const { judging, applying } = review.progress;
  let [changes, waiting] = [0, 0];
  for (const entry of review.entries.values()) {
    const decision = review.decisionOn(entry);
    const order = decision?.order ?? entry.standing;
    if (sizeOfChange(order) || order.region || order.pages?.some(Boolean))
      changes += entry.names.length;
    if (!decision && !entry.locked && !areAlike(entry.proposal, entry.standing)) waiting += 1;
  }
  element("plan").textContent =
    `${counted(changes, "file")} to be corrected, ${review.run.destination}.` +
    (waiting
      ? ` ${counted(waiting, "suggestion")} that you have not accepted will not be applied.`
      : "");
  const bar = /** @type {HTMLProgressElement} */ (element("bar"));
  [bar.hidden, bar.max, bar.value] = [
    !applying?.running,
    applying?.total || 1,
    applying?.done ?? 0,
  ];
  const isDone = applying && !applying.running;
  const outcome = isDone
    ? `Done: ${counted(applying.changed, "file")} corrected just now, ${applying.failures.length} failed.`
    : "";
  element("outcome").textContent =
    review.trouble || (judging ? "Some photos are still being judged." : outcome);
  element("failures").replaceChildren(
    ...(applying?.failures ?? []).map((textContent) => made("li", { textContent })),
  );
  disable(
    "[data-action=confirm], [data-action=quit]",
    Boolean(judging || applying?.running || review.trouble),
  );
}
