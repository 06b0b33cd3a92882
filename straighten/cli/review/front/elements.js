// Finding and filling the page's elements. Text is only ever set as text.
/** @import {Entry} from "./types.js" */
/** @import {Review} from "./review.js" */
import { areAlike } from "./orders.js";

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const input = (id) => /** @type {HTMLInputElement} */ (element(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {Node[]} children
 */
export function made(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** A word for the style sheet, and words for the reader. @param {Review} review @param {Entry} entry */
export function stateOf(review, entry) {
  const verdict = review.decisionOn(entry)?.verdict;
  if (verdict) return [verdict, verdict === "accepted" ? "✓ Accepted" : "✕ Rejected"];
  if (entry.locked) return ["locked", entry.status === "error" ? "Failed" : "Cannot be changed"];
  return areAlike(entry.proposal, entry.standing)
    ? ["open", "Not reviewed"]
    : ["suggested", "Applied only if accepted"];
}

/** @param {Entry} entry */
export const titleOf = ({ names }) => names[0] + (names.length > 1 ? ` + ${names.length - 1}` : "");
