// The page as `--review` serves it: the command keeps the decisions, and applies them.
/** @import {Backend, Decision} from "./types.js" */
/** @import {Review} from "./review.js" */

const BUSY_PAUSE = 300;
const IDLE_PAUSE = 1200;
const SIZES = [400, 1280, 1920, 2560, 3840];
const ENDED =
  "The command has ended, so nothing more can be decided here. Run it again to carry on.";

/** @param {Review} review @returns {Backend} */
export function served(review) {
  /** @type {Map<string, Decision | null>} */
  let unsent = new Map();
  let version = 0;
  let timer = 0;
  let queue = Promise.resolve();

  /** @param {string} action @param {object} body */
  async function post(action, body, keepalive = false) {
    const headers = { "Content-Type": "application/json" };
    const answer = await fetch(action, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
      keepalive,
    });
    if (!answer.ok) throw new Error(answer.status === 403 ? ENDED : await answer.text());
    return answer.json();
  }

  async function exchange() {
    const sent = unsent;
    unsent = new Map();
    try {
      // Small requests outlive a closing tab; browsers refuse that to large ones.
      const news = await post(
        "sync",
        { since: version, decisions: [...sent] },
        sent.size > 0 && sent.size < 40,
      );
      const isNews = news.version !== version || review.trouble;
      [version, review.progress, review.trouble] = [news.version, news.progress, ""];
      review.learn([...news.decisions, ...unsent]);
      if (isNews) review.receive(news.entries, news.gone);
      else review.dispatchEvent(new Event("progress"));
    } catch (failure) {
      unsent = new Map([...sent, ...unsent]);
      const lost = unsent.size ? " The last decision did not reach it." : "";
      review.trouble =
        (failure instanceof TypeError ? ENDED : String(/** @type {Error} */ (failure).message)) +
        lost;
      review.changed();
    }
    clearTimeout(timer);
    timer = setTimeout(
      sync,
      review.progress.judging || review.progress.applying?.running ? BUSY_PAUSE : IDLE_PAUSE,
    );
  }

  /** One at a time, so that an old answer cannot undo a new decision. */
  function sync() {
    queue = queue.then(exchange);
    return queue;
  }

  addEventListener(
    "pagehide",
    () => unsent.size && post("sync", { since: version, decisions: [...unsent] }, true),
  );
  sync();
  return {
    save(changes) {
      const isWaiting = unsent.size > 0;
      for (const [key, decision] of changes) unsent.set(key, decision);
      if (!isWaiting) sync();
    },
    pictureUrl: (entry, pixels) =>
      `picture/${entry.number}/${SIZES.find((size) => size >= pixels) ?? 0}`,
    async apply() {
      await sync();
      if (!review.trouble) await post("apply", {}).finally(sync);
    },
    async quit() {
      await sync();
      await post("quit", {});
      review.trouble = ENDED;
      review.changed();
    },
  };
}
