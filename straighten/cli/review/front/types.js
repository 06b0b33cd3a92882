/**
 * What entries.py sends. Angles are corrections, in degrees counter-clockwise.
 *
 * @typedef {[number, number]} Pair
 * @typedef {{x: number, y: number, width: number, height: number, corners?: Pair[]}} Region
 *
 * @typedef {object} Order The fields of a decisions file that say what to do.
 * @property {number} applied
 * @property {string} [status]
 * @property {Region} [region]
 * @property {number} [pitch]
 * @property {number} [focal_length]
 * @property {number[]} [pages]
 * @property {(Region | null)[]} [page_regions]
 *
 * @typedef {{verdict: "accepted" | "rejected", order: Order}} Decision
 * @typedef {[string, Decision | null][]} Changes By the key of a photo's content.
 *
 * @typedef {object} Entry One shot, or one print of a page.
 * @property {number} number
 * @property {string[]} keys One for the content of each of its files.
 * @property {string[]} names
 * @property {string} folder
 * @property {string} status
 * @property {string | null} reason
 * @property {Pair | null} size As displayed. Null for a file that has no picture to show.
 * @property {number | null} turnConfidence
 * @property {number | null} tiltConfidence
 * @property {Order} proposal
 * @property {Order} standing What is applied if it is not reviewed.
 * @property {Order} nothing What is applied if it is rejected.
 * @property {string | null} noTilt Why a tilt cannot be written to it.
 * @property {string | null} locked Why it cannot be decided at all.
 * @property {object[]} [files] In a saved page: how a decisions file names each of them.
 * @property {string} [picture] In a saved page.
 *
 * @typedef {object} Progress
 * @property {number} judged
 * @property {number} total
 * @property {boolean} judging
 * @property {{running: boolean, done: number, total: number, changed: number, failures: string[]} | null} applying
 *
 * @typedef {object} Run
 * @property {"aspect" | "max" | "none"} crop
 * @property {string} destination
 * @property {Entry[]} [entries] In a saved page.
 * @property {string} [command] In a saved page: the options for `--apply`.
 *
 * @typedef {object} Backend
 * @property {(changes: Changes) => void} save
 * @property {(entry: Entry, pixels: number) => string} pictureUrl
 * @property {() => Promise<void>} apply
 * @property {() => Promise<void>} [quit]
 */
export {};
