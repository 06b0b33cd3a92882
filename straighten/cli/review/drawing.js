// A thumbnail turned and cropped as geometry.py does it to the photo.
// Angles are corrections, in degrees counter-clockwise.

const CANVAS_PIXELS = 720;

const radians = (degrees) => (degrees * Math.PI) / 180;

/** The same angle in (-180, 180], free of the noise that adding tenths leaves. */
function wrap(angle) {
  return Number((angle - 360 * Math.ceil((angle - 180) / 360)).toFixed(6)) + 0;
}

/** The nearest quarter turn and the tilt that is left. A tie goes to 0° or 180°. */
function splitAngle(angle) {
  const size = Math.abs(angle);
  const turn = Math.sign(angle) * (size <= 45 ? 0 : size < 135 ? 90 : 180);
  return [wrap(turn), wrap(angle - turn)];
}

function croppedSize(width, height, tilt, crop) {
  const cos = Math.cos(radians(tilt));
  const sin = Math.abs(Math.sin(radians(tilt)));
  const spanned = [width * cos + height * sin, width * sin + height * cos];
  if (crop === "none") return spanned;
  if (crop === "aspect") {
    const scale = Math.min(width / spanned[0], height / spanned[1]);
    return [width * scale, height * scale];
  }
  const short = Math.min(width, height);
  if (short <= 2 * sin * cos * Math.max(width, height) + 1e-9) {
    const sides = [short / 2 / sin, short / 2 / cos];
    return width >= height ? sides : sides.reverse();
  }
  const cos2 = cos * cos - sin * sin;
  return [(width * cos - height * sin) / cos2, (height * cos - width * sin) / cos2];
}

function drawCorrected(canvas, image, angle, crop, region) {
  const { naturalWidth: width, naturalHeight: height } = image;
  const [turn, tilt] = splitAngle(angle);
  const size = region
    ? [region.width * width, region.height * width]
    : croppedSize(width, height, tilt, crop);
  if (turn % 180) size.reverse();
  const scale = CANVAS_PIXELS / Math.max(...size);
  [canvas.width, canvas.height] = size.map((side) => Math.max(1, Math.round(side * scale)));

  const context = canvas.getContext("2d");
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.translate(canvas.width / 2, canvas.height / 2);
  context.scale(scale, scale);
  context.rotate(-radians(angle));
  context.drawImage(image, -(region?.x ?? 0.5) * width, -(region?.y ?? 0.5) * height);
}

