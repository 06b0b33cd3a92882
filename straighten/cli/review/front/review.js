// The photos, the decisions on them, and which are shown and chosen.
/** @import {Backend, Changes, Decision, Entry, Progress, Run} from "./types.js" */
import { areAlike, sizeOfChange } from "./orders.js";

/** @param {Entry} entry */
function doubtOf(entry) {
  const proposes = sizeOfChange(entry.proposal) > 0;
  const sure = (entry.turnConfidence ?? 1) * (proposes ? (entry.tiltConfidence ?? 1) : 1);
  return (areAlike(entry.proposal, entry.standing) ? 0 : 1) + 1 - sure;
}

/** Larger comes first. @type {Record<string, (entry: Entry) => number>} */
const RANKS = {
  attention: (entry) =>
    entry.size ? doubtOf(entry) + Math.min(sizeOfChange(entry.proposal), 12) / 5 : -1,
  change: (entry) => sizeOfChange(entry.proposal),
  doubt: doubtOf,
  name: () => 0,
};
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export class Review extends EventTarget {
  /** @type {Map<number, Entry>} */ entries = new Map();
  /** @type {Map<string, Decision>} */ decisions = new Map();
  /** @type {Entry[]} */ shown = [];
  /** @type {Progress} */ progress = { judged: 0, total: 0, judging: false, applying: null };
  filter = { status: "all", undecided: false, sort: "attention" };
  index = 0;
  /** The other end of the selection. @type {number | null} */ anchor = null;
  /** Why no decision can be kept any more. */ trouble = "";
  /** @type {Entry[]} */ #sorted = [];
  /** @type {{changes: Changes, entry: Entry, gesture: unknown}[]} */ #past = [];

  /** @param {Run} run @param {(review: Review) => Backend} connect */
  constructor(run, connect) {
    super();
    this.run = run;
    this.backend = connect(this);
  }

  /** @returns {Entry | undefined} */
  get current() {
    return this.shown[this.index];
  }

  get selection() {
    const anchor = this.anchor ?? this.index;
    return this.shown.slice(Math.min(anchor, this.index), Math.max(anchor, this.index) + 1);
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  /** @param {Entry} entry */
  decisionOn(entry) {
    const key = entry.locked ? undefined : entry.keys.find((each) => this.decisions.has(each));
    return key ? this.decisions.get(key) : undefined;
  }

  /** What the page shows of it. @param {Entry} entry */
  orderFor(entry) {
    return this.decisionOn(entry)?.order ?? entry.proposal;
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /** @param {Entry[]} entries @param {number[]} gone */
  receive(entries, gone) {
    for (const entry of entries) this.entries.set(entry.number, entry);
    for (const number of gone) this.entries.delete(number);
    this.arrange();
  }

  /** Sort and filter anew, staying on the same photo. */
  arrange() {
    const rank = RANKS[this.filter.sort];
    const ranked = [...this.entries.values()].map((entry) => ({
      entry,
      rank: rank(entry),
      name: `${entry.folder}/${entry.names[0]}`,
    }));
    this.#sorted = ranked
      .sort((a, b) => b.rank - a.rank || byName(a.name, b.name))
      .map(({ entry }) => entry);
    this.#filter();
  }

  #filter(wanted = this.current) {
    const { status, undecided } = this.filter;
    const anchored = this.anchor === null ? undefined : this.shown[this.anchor];
    this.shown = this.#sorted.filter(
      (entry) =>
        (status === "all" || entry.status === status) &&
        !(undecided && entry.number !== wanted?.number && (entry.locked || this.decisionOn(entry))),
    );
    const [index, anchor] = [wanted, anchored].map((one) =>
      this.shown.findIndex((entry) => entry.number === one?.number),
    );
    this.index = index >= 0 ? index : Math.max(0, Math.min(this.index, this.shown.length - 1));
    this.anchor = anchor >= 0 ? anchor : null;
    this.changed();
  }

  /** @param {Partial<Review["filter"]>} filter */
  show(filter) {
    Object.assign(this.filter, filter);
    [this.shown, this.index, this.anchor] = [[], 0, null];
    this.arrange();
  }

  /** @param {number} index */
  moveTo(index, selects = false) {
    this.anchor = selects ? (this.anchor ?? this.index) : null;
    this.index = Math.max(0, Math.min(index, this.shown.length - 1));
    this.#filter();
  }

  /** @param {Changes} changes */
  learn(changes) {
    for (const [key, decision] of changes) {
      if (decision) this.decisions.set(key, decision);
      else this.decisions.delete(key);
    }
  }

  /**
   * Steps of one `gesture`, such as a drag, are taken back together.
   * @param {Entry[]} entries @param {(entry: Entry) => Decision | null} decision @param {unknown} [gesture]
   */
  decide(entries, decision, gesture) {
    /** @type {Changes} */
    const changes = entries
      .filter((entry) => !entry.locked)
      .flatMap((entry) =>
        entry.keys.map((key) => /** @type {Changes[0]} */ ([key, decision(entry)])),
      );
    if (this.trouble || !changes.length) return;
    if (!gesture || gesture !== this.#past.at(-1)?.gesture) {
      const before = changes.map(
        ([key]) => /** @type {Changes[0]} */ ([key, this.decisions.get(key) ?? null]),
      );
      this.#past.push({ changes: before, entry: entries[0], gesture });
    }
    this.learn(changes);
    this.backend.save(changes);
    this.#filter();
  }

  /** @param {Entry[]} entries */
  accept(entries) {
    this.decide(entries, (entry) => {
      const earlier = this.decisionOn(entry);
      return earlier?.verdict === "accepted"
        ? earlier
        : { verdict: "accepted", order: entry.proposal };
    });
  }

  /** @param {Entry[]} entries */
  reject(entries) {
    this.decide(entries, (entry) => ({ verdict: "rejected", order: entry.nothing }));
  }

  undo() {
    const last = this.trouble ? undefined : this.#past.pop();
    if (!last) return;
    this.learn(last.changes);
    this.backend.save(last.changes);
    this.anchor = null;
    this.#filter(last.entry);
  }
}
