// What a correction does to a picture, as geometry.py has it. Points are measured from the centre.
/** @import {Order, Pair, Region} from "./types.js" */

/** @typedef {number[]} Matrix A homography, row by row. */

/** @type {Pair[]} */
const CORNERS = [
  [-0.5, -0.5],
  [0.5, -0.5],
  [0.5, 0.5],
  [-0.5, 0.5],
];
const FULL_FRAME_DIAGONAL = Math.hypot(36, 24);

/** The same angle in (-180, 180], free of the noise that adding tenths leaves. @param {number} angle */
export function wrap(angle) {
  return Number((angle - 360 * Math.ceil((angle - 180) / 360)).toFixed(6)) + 0;
}

/** The nearest quarter turn and the tilt that is left. @param {number} angle @returns {Pair} */
export function splitAngle(angle) {
  const size = Math.abs(wrap(angle));
  const turn = Math.sign(wrap(angle)) * (size <= 45 ? 0 : size < 135 ? 90 : 180);
  return [wrap(turn), wrap(angle - turn)];
}

/** @param {Matrix[]} matrices @returns {Matrix} */
export function product(...matrices) {
  return matrices.reduce((a, b) =>
    a.map((_, i) => [0, 1, 2].reduce((sum, k) => sum + a[i - (i % 3) + k] * b[3 * k + (i % 3)], 0)),
  );
}

/** @param {Matrix} matrix @returns {Matrix} */
export function inverse([a, b, c, d, e, f, g, h, i]) {
  const adjugate = [
    [e * i - f * h, c * h - b * i, b * f - c * e],
    [f * g - d * i, a * i - c * g, c * d - a * f],
    [d * h - e * g, b * g - a * h, a * e - b * d],
  ].flat();
  return adjugate.map((value) => value / (a * adjugate[0] + b * adjugate[3] + c * adjugate[6]));
}

/** @param {Matrix} matrix @param {number[]} vector */
const applied = (matrix, [x, y, z = 1]) =>
  [0, 3, 6].map((i) => matrix[i] * x + matrix[i + 1] * y + matrix[i + 2] * z);

/** @param {Matrix} matrix @param {Pair} point @returns {Pair} */
export function projected(matrix, point) {
  const [x, y, z] = applied(matrix, point);
  return [x / z, y / z];
}

/** Scale, then shift. @param {number} scale @returns {Matrix} */
export const placing = (scale, x = 0, y = 0) => [scale, 0, x, 0, scale, y, 0, 0, 1];

/** @param {number} degrees @returns {Matrix} */
function rotation(degrees) {
  const [cos, sin] = [Math.cos, Math.sin].map((wave) => wave((degrees * Math.PI) / 180));
  return [cos, sin, 0, -sin, cos, 0, 0, 0, 1];
}

/** @param {Pair} size @param {Pair[]} corners @returns {Pair[]} */
const cornersOf = ([width, height], corners = CORNERS) =>
  corners.map(([x, y]) => [x * width, y * height]);

/** @param {Pair[]} points */
function fromBasis(points) {
  const three = points.slice(0, 3);
  const columns = [...three.map(([x]) => x), ...three.map(([, y]) => y), 1, 1, 1];
  const scales = applied(inverse(columns), points[3]);
  return columns.map((value, index) => value * scales[index % 3]);
}

/**
 * The centre and scale of the largest level rectangle of a shape in a convex outline.
 * @param {Pair[]} outline @param {Pair} shape
 */
function largestInside(outline, [width, height]) {
  const sides = outline.map(([x, y], index) => {
    const [toX, toY] = outline[(index + 1) % 4];
    const [outX, outY] = [toY - y, x - toX].map((value) => value / Math.hypot(toX - x, toY - y));
    const row = [outX, outY, (Math.abs(outX) * width + Math.abs(outY) * height) / 2];
    return { row, limit: outX * x + outY * y };
  });
  const answers = sides
    .map((_, spare) => sides.filter((_, index) => index !== spare))
    .map((three) =>
      applied(
        inverse(three.flatMap(({ row }) => row)),
        three.map(({ limit }) => limit),
      ),
    )
    .filter(([x, y, scale]) =>
      sides.every(({ row, limit }) => row[0] * x + row[1] * y + row[2] * scale <= limit + 1e-6),
    );
  const best = answers.filter(
    (each) => each[2] >= Math.max(...answers.map((other) => other[2])) * (1 - 1e-9),
  );
  return [0, 1, 2].map((axis) => best.reduce((sum, each) => sum + each[axis], 0) / best.length);
}

/** @param {Pair} size @param {Region} region @param {number} angle */
function ofRegion([width, height], region, angle) {
  /** @type {Pair} */
  const sides = [region.width * width, region.height * width];
  const [turn, tilt] = splitAngle(angle);
  const squaring = product(
    fromBasis(cornersOf(sides)),
    inverse(fromBasis(cornersOf(sides, region.corners))),
  );
  const centring = placing(1, (0.5 - region.x) * width, (0.5 - region.y) * height);
  const matrix = product(rotation(turn), squaring, rotation(tilt), centring);
  return { matrix, sides: /** @type {Pair} */ (turn % 180 ? sides.toReversed() : sides) };
}

/**
 * The map from a picture to its result, and that result's sides.
 * @param {Pair} size @param {Order} order @param {string} crop
 * @returns {{matrix: Matrix, sides: Pair}}
 */
export function corrected(size, order, crop) {
  const angle = order.pages?.[0] ?? order.applied;
  const region = order.pages ? order.page_regions?.[0] : order.region;
  if (region) return ofRegion(size, region, angle);
  const focal = ((order.focal_length ?? 28) * Math.hypot(...size)) / FULL_FRAME_DIAGONAL;
  const [cos, sin] = rotation(order.pitch ?? 0);
  const forward = product([1, 0, 0, 0, cos, -focal * sin, 0, sin / focal, cos], rotation(angle));
  const outline = cornersOf(size).map((corner) => projected(forward, corner));
  const [width, height] = splitAngle(angle)[0] % 180 ? size.toReversed() : size;
  /** @type {number[]} */
  let box;
  if (crop === "none") {
    const spans = [0, 1].map((axis) =>
      [Math.min, Math.max].map((end) => end(...outline.map((each) => each[axis]))),
    );
    box = [
      ...spans.map(([low, high]) => (low + high) / 2),
      ...spans.map(([low, high]) => high - low),
    ];
  } else {
    const widenings =
      crop === "max" ? Array.from({ length: 241 }, (_, step) => 4 ** (step / 120 - 1)) : [1];
    const boxes = widenings.map((widening) => {
      const [x, y, scale] = largestInside(outline, [widening * width, height]);
      return [x, y, scale * widening * width, scale * height];
    });
    box = boxes.reduce((best, each) => (each[2] * each[3] > best[2] * best[3] ? each : best));
  }
  return { matrix: product(placing(1, -box[0], -box[1]), forward), sides: [box[2], box[3]] };
}

/**
 * Lay an image, of any resolution, where `matrix` puts a picture of this size.
 * @param {HTMLImageElement} image @param {Pair} size @param {Matrix} matrix
 */
export function lay(image, [width, height], matrix) {
  // Laid out near the size at which it is seen, so that the browser picks the right sharpness.
  const scale = 2 ** Math.round(Math.log2(Math.hypot(matrix[0], matrix[3]) / Math.abs(matrix[8])));
  const [a, b, c, d, e, f, g, h, i] = product(matrix, placing(1 / scale, -width / 2, -height / 2));
  image.style.width = `${width * scale}px`;
  image.style.height = `${height * scale}px`;
  image.style.transform = `matrix3d(${[a, d, 0, g, b, e, 0, h, 0, 0, 1, 0, c, f, 0, i].map((value) => value / i)})`;
}
