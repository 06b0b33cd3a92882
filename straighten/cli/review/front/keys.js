// The keyboard. Letters go by their place where the layout has no Latin ones.

/** @type {Record<string, string>} */
const KEYS = {
  ArrowLeft: "previous",
  ArrowRight: "next",
  ArrowUp: "up",
  ArrowDown: "down",
  Home: "first",
  End: "last",
  A: "accept",
  X: "reject",
  U: "reset",
  L: "turnLeft",
  R: "turnRight",
  Comma: "nudgeLeft",
  Period: "nudgeRight",
  0: "noTilt",
  T: "type",
  H: "line",
  B: "before",
  Z: "zoom",
  G: "grid",
  V: "switch",
  Enter: "open",
  Escape: "close",
  D: "apply",
  Slash: "help",
};
/** @type {Record<string, string>} */
const WITH_SHIFT = { A: "acceptAll", X: "rejectAll" };

/** @param {KeyboardEvent} event */
function nameOf({ key, code }) {
  if (/^[a-z]$/i.test(key)) return key.toUpperCase();
  return key in KEYS ? key : code.replace(/^(Key|Digit|Numpad)/, "");
}

/** @param {(action: string, event: KeyboardEvent) => void} act @param {() => void} endBefore */
export function listenToKeys(act, endBefore) {
  addEventListener("keydown", (event) => {
    const [name, target] = [nameOf(event), /** @type {HTMLElement} */ (event.target)];
    if (document.querySelector("dialog[open]") || event.altKey) return;
    if (target.matches("input[type=number]")) {
      if (name === "Enter" || name === "Escape") target.blur();
      return;
    }
    const isControls =
      target.matches("select, input[type=range]") && /^(Arrow|Home|End|Enter)/.test(name);
    if (isControls || (name === "Enter" && target.matches("button"))) return;
    const isCommand = event.ctrlKey || event.metaKey;
    const action = isCommand
      ? name === "Z" && "undo"
      : (event.shiftKey && WITH_SHIFT[name]) || KEYS[name];
    if (!action) return;
    event.preventDefault();
    act(action, event);
  });
  addEventListener("keyup", (event) => KEYS[nameOf(event)] === "before" && endBefore());
  addEventListener("blur", endBefore);
}
