// All photos that are shown, small. Only the rows on screen exist.
/** @import {Entry} from "./types.js" */
/** @import {Review} from "./review.js" */
import { element, made, stateOf, titleOf } from "./elements.js";
import { corrected, lay, placing, product } from "./geometry.js";
import { inWords } from "./orders.js";

const CARD_WIDTH = 230;
const CAPTION_HEIGHT = 66;
const GAP = 8;

export class Overview {
  /** @type {Map<number, HTMLElement>} */ #cards = new Map();
  #list = element("overview");

  /** @param {Review} review @param {() => void} open */
  constructor(review, open) {
    this.review = review;
    this.#list.addEventListener("scroll", () => this.draw());
    this.#list.addEventListener("dblclick", open);
    this.#list.addEventListener("click", (event) => {
      const card = /** @type {HTMLElement} */ (event.target).closest("article");
      const index = Number(card?.dataset.index);
      const isTappedAgain =
        /** @type {PointerEvent} */ (event).pointerType === "touch" && index === review.index;
      if (card) review.moveTo(index, event.shiftKey);
      if (isTappedAgain) open();
    });
    new ResizeObserver(() => this.draw()).observe(this.#list);
  }

  get columns() {
    return Math.max(2, Math.floor(this.#list.clientWidth / CARD_WIDTH));
  }

  get #cell() {
    const width = (this.#list.clientWidth - GAP) / this.columns;
    return { width, height: 0.75 * width + CAPTION_HEIGHT };
  }

  get #currentTop() {
    return Math.floor(this.review.index / this.columns) * this.#cell.height;
  }

  get isOnScreen() {
    const middle = this.#currentTop + this.#cell.height / 2 - this.#list.scrollTop;
    return middle > 0 && middle < this.#list.clientHeight;
  }

  reveal() {
    this.draw();
    const lowest = this.#currentTop + this.#cell.height + GAP - this.#list.clientHeight;
    this.#list.scrollTop = Math.min(this.#currentTop, Math.max(this.#list.scrollTop, lowest));
    this.draw();
  }

  /** @param {Entry} entry */
  #newCard(entry) {
    const image = entry.size
      ? [made("img", { src: this.review.backend.pictureUrl(entry, 1), alt: "", draggable: false })]
      : [];
    const card = made(
      "article",
      { id: `card-${entry.number}`, role: "option" },
      made("figure", {}, ...image),
      made("b", {}),
      made("span", {}),
      made("em", {}),
    );
    element("cards").append(card);
    return card;
  }

  /** @param {HTMLElement} card @param {Entry} entry @param {number} index */
  #fill(card, entry, index) {
    const { review, columns } = this;
    const { width, height } = this.#cell;
    const [figure, name, words, state] = /** @type {HTMLElement[]} */ ([...card.children]);
    const anchor = review.anchor ?? review.index;
    const order = review.orderFor(entry);
    Object.assign(card.style, {
      left: `${GAP + (index % columns) * width}px`,
      top: `${GAP + Math.floor(index / columns) * height}px`,
      width: `${width - GAP}px`,
      height: `${height - GAP}px`,
    });
    card.dataset.index = String(index);
    card.ariaSelected = String((index - anchor) * (index - review.index) <= 0);
    [card.dataset.state, state.textContent] = stateOf(review, entry);
    [name.textContent, words.textContent] = [
      titleOf(entry),
      entry.size ? inWords(order) : entry.reason,
    ];
    const image = figure.querySelector("img");
    if (!image || !entry.size) return;
    const { matrix, sides } = corrected(
      entry.size,
      order.status === "skipped" ? entry.proposal : order,
      review.run.crop,
    );
    const scale = Math.min((width - 3 * GAP) / sides[0], (0.75 * width - 2 * GAP) / sides[1]);
    Object.assign(figure.style, {
      width: `${sides[0] * scale}px`,
      height: `${sides[1] * scale}px`,
    });
    lay(
      image,
      entry.size,
      product(placing(scale, (sides[0] * scale) / 2, (sides[1] * scale) / 2), matrix),
    );
  }

  draw() {
    if (!this.#list.clientWidth) return;
    const { shown, current } = this.review;
    const [{ height }, columns] = [this.#cell, this.columns];
    element("cards").style.height = `${Math.ceil(shown.length / columns) * height + GAP}px`;
    const first = Math.max(0, Math.floor(this.#list.scrollTop / height) - 1) * columns;
    const visible = shown.slice(
      first,
      first + (Math.ceil(this.#list.clientHeight / height) + 3) * columns,
    );
    const cards = new Map(
      visible.map((entry) => [entry.number, this.#cards.get(entry.number) ?? this.#newCard(entry)]),
    );
    for (const [number, card] of this.#cards) if (!cards.has(number)) card.remove();
    this.#cards = cards;
    for (const [offset, entry] of visible.entries())
      this.#fill(/** @type {HTMLElement} */ (cards.get(entry.number)), entry, first + offset);
    this.#list.setAttribute("aria-activedescendant", `card-${current?.number}`);
  }
}
