// One photo, filling the window.
/** @import {Entry, Pair} from "./types.js" */
/** @import {Review} from "./review.js" */
import { element, made } from "./elements.js";
import { corrected, lay, placing, product, splitAngle } from "./geometry.js";
import { angleOf, withAngle } from "./orders.js";

const MARGIN = 0.97;
// In screen pixels: a shorter drag is a click, and a shorter line gives no angle.
const SHORTEST_DRAG = 12;
const DEGREES_A_WIDTH = 20;

export class Viewer {
  showsBefore = false;
  isZoomed = false;
  drawsLine = false;
  /** @type {Pair} */ #pan = [0, 0];
  /** Pictures at hand: this photo's and its neighbours'. @type {Map<string, HTMLImageElement>} */
  #pictures = new Map();
  /** @type {{start: Pair, pan: Pair, angle: number, entry: Entry, isLine: boolean, moved: boolean} | null} */
  #drag = null;
  /** @type {number | undefined} */ #number;
  #stage = element("stage");

  /** @param {Review} review */
  constructor(review) {
    this.review = review;
    this.#stage.addEventListener("pointerdown", (event) => this.#press(event));
    this.#stage.addEventListener("pointermove", (event) => this.#move(event));
    this.#stage.addEventListener("pointerup", (event) => this.#release(event));
    this.#stage.addEventListener("pointercancel", () => this.#endDrag());
    this.#stage.addEventListener("dblclick", (event) => this.zoom(this.#pointOf(event)));
    new ResizeObserver(() => this.draw()).observe(this.#stage);
  }

  get isOnScreen() {
    return (
      Boolean(this.#stage.querySelector("img")) && this.#number === this.review.current?.number
    );
  }

  /** Between fitting and 100%, about a point measured from the middle. @param {Pair} point */
  zoom([x, y] = [0, 0]) {
    const entry = this.review.current;
    if (!entry?.size) return;
    const before = this.#scale(entry, entry.size);
    this.isZoomed = !this.isZoomed;
    const gain = this.#scale(entry, entry.size) / before;
    this.#pan = this.isZoomed ? [x * (1 - gain), y * (1 - gain)] : [0, 0];
    this.review.changed();
  }

  /** @param {number} x @param {number} y */
  panBy(x, y) {
    this.#pan = [this.#pan[0] + x, this.#pan[1] + y];
    this.draw();
  }

  /** @param {Entry} entry */
  #orderFor(entry) {
    const order = this.review.orderFor(entry);
    const shown = order.status === "skipped" ? entry.proposal : order;
    // Before, it keeps its turn, so that the eye can compare the tilt.
    return this.showsBefore
      ? { applied: splitAngle(angleOf(shown))[1] ? splitAngle(angleOf(shown))[0] : 0 }
      : shown;
  }

  /** It does not change with the tilt, so that nudging only rotates. @param {Entry} entry @param {Pair} size */
  #scale(entry, size) {
    if (this.isZoomed) return 1 / devicePixelRatio;
    const order = this.#orderFor(entry);
    const isCut =
      order.region || order.page_regions?.[0] || order.pitch || this.review.run.crop === "none";
    const { sides } = corrected(
      size,
      isCut ? order : { applied: splitAngle(angleOf(order))[0] },
      this.review.run.crop,
    );
    return (
      MARGIN * Math.min(this.#stage.clientWidth / sides[0], this.#stage.clientHeight / sides[1])
    );
  }

  /** From small to sharp. @param {Entry | undefined} entry */
  #urls(entry, isCurrent = false) {
    if (!entry?.size) return [];
    const fitting = Math.max(this.#stage.clientWidth, this.#stage.clientHeight) * devicePixelRatio;
    const seen = Math.max(...entry.size) * this.#scale(entry, entry.size) * devicePixelRatio;
    const sizes = [1, Math.min(fitting, seen), ...(isCurrent || !this.isZoomed ? [seen] : [])];
    return sizes.map((pixels) => this.review.backend.pictureUrl(entry, pixels));
  }

  /** @param {string[]} urls */
  #fetch(urls) {
    for (const [url, image] of this.#pictures) {
      if (urls.includes(url)) continue;
      this.#pictures.delete(url);
      image.removeAttribute("src");
    }
    for (const url of urls.filter((each) => !this.#pictures.has(each))) {
      const image = made("img", { src: url, draggable: false, alt: "The photo" });
      this.#pictures.set(url, image);
      image.decode().then(
        () => {
          image.dataset.ready = "yes";
          this.draw();
        },
        () => {},
      );
    }
  }

  draw() {
    const { current, shown, index, run } = this.review;
    if (!this.#stage.clientWidth) return;
    if (current?.number !== this.#number) [this.#pan, this.#number] = [[0, 0], current?.number];
    const own = this.#urls(current, true);
    this.#fetch([
      ...new Set([...own, ...[1, 2, -1].flatMap((step) => this.#urls(shown[index + step]))]),
    ]);
    const image = own.map((url) => this.#pictures.get(url)).findLast((each) => each?.dataset.ready);
    const [holder, frame] = [element("picture"), element("frame")];
    if (holder.firstChild !== image) holder.replaceChildren(...(image ? [image] : []));
    frame.hidden = !image;
    element("empty").textContent = current?.size
      ? ""
      : current
        ? (current.reason ?? "")
        : this.review.progress.judging
          ? "Looking at the photos…"
          : "No photo to show.";
    element("before").hidden = !this.showsBefore;
    this.#stage.dataset.tool = this.drawsLine ? "line" : this.isZoomed ? "pan" : "rotate";
    if (!image || !current?.size) return;
    const { matrix, sides } = corrected(current.size, this.#orderFor(current), run.crop);
    const scale = this.#scale(current, current.size);
    const [width, height] = sides.map((side) => side * scale);
    const [x, y] = this.#pan.map(
      (shift, axis) =>
        (Math.max(-1, Math.min(1, (2 * shift) / [width, height][axis])) * [width, height][axis]) /
        2,
    );
    this.#pan = [x, y];
    const [left, top] = [this.#stage.clientWidth / 2 + x, this.#stage.clientHeight / 2 + y];
    lay(image, current.size, product(placing(scale, left, top), matrix));
    Object.assign(frame.style, {
      left: `${left - width / 2}px`,
      top: `${top - height / 2}px`,
      width: `${width}px`,
      height: `${height}px`,
    });
  }

  /** @param {MouseEvent} event @returns {Pair} */
  #pointOf({ clientX, clientY }) {
    const box = this.#stage.getBoundingClientRect();
    return [clientX - box.left - box.width / 2, clientY - box.top - box.height / 2];
  }

  /** @param {PointerEvent} event */
  #press(event) {
    const entry = this.review.current;
    if (!entry || !this.isOnScreen || event.button || !event.isPrimary || this.showsBefore) return;
    const angle = angleOf(this.#orderFor(entry));
    this.#drag = {
      start: this.#pointOf(event),
      pan: this.#pan,
      angle,
      entry,
      isLine: this.drawsLine || event.shiftKey,
      moved: false,
    };
    this.#stage.setPointerCapture(event.pointerId);
  }

  /** @param {number} angle */
  #setAngle(angle) {
    if (!this.#drag || this.#drag.entry.noTilt) return;
    const { entry } = this.#drag;
    const order = withAngle(entry, this.review.orderFor(entry), angle);
    this.review.decide([entry], () => ({ verdict: "accepted", order }), this.#drag);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const drag = this.#drag;
    if (!drag) return;
    const [x, y] = this.#pointOf(event).map((value, axis) => value - drag.start[axis]);
    drag.moved ||= Math.hypot(x, y) >= SHORTEST_DRAG;
    if (!drag.moved) return;
    if (drag.isLine) {
      const [left, top] = drag.start.map((shift) => `calc(50% + ${shift}px)`);
      Object.assign(element("line").style, {
        left,
        top,
        width: `${Math.hypot(x, y)}px`,
        rotate: `${Math.atan2(y, x)}rad`,
      });
      element("line").hidden = false;
    } else if (this.isZoomed) {
      this.#pan = drag.pan;
      this.panBy(x, y);
    } else {
      // The picture follows the hand, whether that holds it above its middle or below.
      this.#setAngle(
        drag.angle + ((drag.start[1] > 0 ? 1 : -1) * DEGREES_A_WIDTH * x) / this.#stage.clientWidth,
      );
    }
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const drag = this.#drag;
    if (drag?.isLine && drag.moved) {
      const [x, y] = this.#pointOf(event).map((value, axis) => value - drag.start[axis]);
      this.drawsLine = false;
      this.#setAngle(drag.angle + splitAngle((Math.atan2(y, x) * 180) / Math.PI)[1]);
    }
    this.#endDrag();
  }

  #endDrag() {
    this.#drag = null;
    element("line").hidden = true;
  }
}
