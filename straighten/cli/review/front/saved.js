// The page as `--report` saves it: the browser keeps the decisions, and gives them as a file.
/** @import {Backend, Changes} from "./types.js" */
/** @import {Review} from "./review.js" */
import { element } from "./elements.js";

const PREFIX = "straighten:";

/** @param {Review} review @returns {Backend} */
export function saved(review) {
  const entries = review.run.entries ?? [];

  /** @param {string[]} keys @returns {Changes} */
  const stored = (keys) =>
    keys.map((key) => [key, JSON.parse(localStorage.getItem(PREFIX + key) ?? "null")]);

  /** @param {() => void} work */
  function storing(work) {
    try {
      work();
    } catch {
      element("notice").textContent =
        "This browser keeps no decisions. Download them before you close the page.";
    }
  }

  storing(() => review.learn(stored(entries.flatMap((entry) => entry.keys))));
  addEventListener("storage", ({ key }) => {
    if (!key?.startsWith(PREFIX)) return;
    review.learn(stored([key.slice(PREFIX.length)]));
    review.changed();
  });
  queueMicrotask(() => review.receive(entries, []));
  return {
    save: (changes) =>
      storing(() => {
        for (const [key, decision] of changes) {
          if (decision) localStorage.setItem(PREFIX + key, JSON.stringify(decision));
          else localStorage.removeItem(PREFIX + key);
        }
      }),
    pictureUrl: (entry) => entry.picture ?? "",
    async apply() {
      const lines = entries.flatMap((entry) => {
        const order = review.decisionOn(entry)?.order ?? entry.standing;
        return (entry.files ?? []).map((file) => `${JSON.stringify({ ...file, ...order })}\n`);
      });
      const link = document.createElement("a");
      link.download = `decisions-${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}.jsonl`;
      link.href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
      link.click();
      element("command").textContent =
        `straighten --apply ${link.download} ${review.run.command}`.trim();
    },
  };
}
