// Orders in words, and changed by hand.
/** @import {Entry, Order} from "./types.js" */
import { splitAngle, wrap } from "./geometry.js";

/** Of a file with several pages, that of the first, which is the one shown. @param {Order} order */
export const angleOf = (order) => order.pages?.[0] ?? order.applied;

/** @param {Entry} entry @param {Order} order @param {number} wanted @returns {Order} */
export function withAngle(entry, { status, ...order }, wanted) {
  const [turn, tilt] = splitAngle(wanted);
  const applied = entry.noTilt ? turn : wrap(turn + Number(tilt.toFixed(2)));
  const base = status === "skipped" ? entry.proposal : order;
  return base.pages
    ? { ...base, applied, pages: base.pages.with(0, applied) }
    : { ...base, applied };
}

/** @param {Order} order */
export function inWords(order) {
  if (order.status === "skipped") return "not cut out";
  const [turn, tilt] = splitAngle(angleOf(order));
  const steps = [
    turn && `turn ${Math.abs(turn)}°${turn === 180 ? "" : turn > 0 ? " left" : " right"}`,
    tilt && `tilt ${Number(Math.abs(tilt).toFixed(2))}° ${tilt > 0 ? "left" : "right"}`,
    order.pitch && "upright verticals",
    order.region && "crop to the paper",
    order.pages?.slice(1).some(Boolean) && "correct later pages",
  ];
  return steps.filter(Boolean).join(", ") || "no change";
}

/** In degrees of tilt. A turn counts as a large one. @param {Order} order */
export function sizeOfChange(order) {
  const [turn, tilt] = splitAngle(angleOf(order));
  return Math.abs(tilt) + (turn ? 8 : 0) + Math.abs(order.pitch ?? 0) / 2;
}

/** @param {Order} one @param {Order} other */
export const areAlike = (one, other) => JSON.stringify(one) === JSON.stringify(other);
