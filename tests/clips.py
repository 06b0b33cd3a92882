"""Make small clips, and read them back as a player would."""

import functools
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from straighten.decide.evidence import Estimate
from tests.samples import sample

SIZE, RATE = (192, 128), 10
DATE = "2021-03-04T05:06:07.000000Z"
_QUICK = {
    "libx264": {"preset": "veryfast", "crf": "14"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "crf": "10"},
    "libvpx": {"deadline": "realtime"},
    "libsvtav1": {"preset": "12"},
}


@functools.cache
def _scene(name, width):
    scene = sample(name)
    return scene.resize([2 * round(side * 0.9 * width / scene.width) for side in scene.size])


def views(needs, name="rocket", size=SIZE):
    """The middle of a sample, once for each correction that it is to need."""
    scene = _scene(name, size[0])
    left, top = (scene.width - size[0]) // 2, (scene.height - size[1]) // 2
    box = (left, top, left + size[0], top + size[1])
    return [scene.rotate(-angle, Image.Resampling.BICUBIC).crop(box) for angle in needs]


def rocking(count=20, about=0.0):
    return about + 8 * np.sin(2 * np.pi * np.arange(count) / 20)


def film(
    path,
    images,
    codec="libx264",
    *,
    sound=None,
    flag=None,
    stamps=None,
    muxing=None,
    tags=(),
    **settings,
):
    """`stamps` are in hundredths of a second, and `flag` is (degrees, mirrored)."""
    with av.open(path, "w", container_options=muxing or {}) as output:
        output.metadata.update(
            tags, creation_time=DATE, title="Départ", location="+48.8577+002.2950/"
        )
        time_base = Fraction(1, RATE if stamps is None else 100)
        video = output.add_stream(codec, RATE, dict(_QUICK.get(codec, {})), time_base=time_base)
        video.cctx.width, video.cctx.height = images[0].size
        video.cctx.bit_rate = 0 if codec in ("libx264", "libx265", "libsvtav1") else 2_000_000
        for name, value in settings.items():
            setattr(video.cctx, name, value)
        if flag:
            video.set_display_rotation(flag[0], hflip=flag[1])
        audio = sound and output.add_stream(sound, 48000, layout="mono")
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = index if stamps is None else stamps[index], time_base
            output.mux(video.encode(frame))
        output.mux(video.encode())
        if audio:
            tone = 9000 * np.sin(np.arange(48000 * len(images) // RATE) / 20)
            frame = av.AudioFrame.from_ndarray(tone.astype(np.int16)[None], "s16", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            output.mux(audio.encode(frame) + audio.encode())
    return Path(path)


def played(path):
    """Each frame as FFmpeg's players show it."""
    images = []
    with av.open(path) as source:
        for frame in source.decode(video=0):
            image, flag = frame.to_image(), frame.side_data.get("DISPLAYMATRIX")
            a, b, _, c, d = np.frombuffer(bytes(flag), np.int32)[:5] if flag else (1, 0, 0, 0, 1)
            pixels = np.asarray(image)
            if b:
                pixels, a, d = pixels.swapaxes(0, 1), c, b
            images.append(Image.fromarray(pixels[:: np.sign(d), :: np.sign(a)]))
    return images


def times(path):
    with av.open(path) as source:
        return [round(frame.time, 3) for frame in source.decode(video=0)]


def packets(path, kind):
    with av.open(path) as source:
        found = [each for each in source.demux(**{kind: 0}) if each.size]
        return [(round(float(each.pts * each.time_base), 3), bytes(each)) for each in found]


def tilt_of(image, name="rocket"):
    """The correction that a frame needs, found by matching it against the level view."""
    level = np.float32(views([0], name)[0].convert("L"))
    middle = level[SIZE[1] // 2 - 32 : SIZE[1] // 2 + 32, SIZE[0] // 2 - 32 : SIZE[0] // 2 + 32]
    grey = np.float32(image.convert("L"))

    def start(angle):
        matrix = cv2.getRotationMatrix2D((31.5, 31.5), -angle, 1).astype(np.float32)
        matrix[:, 2] += np.subtract(image.size, 64) / 2
        return matrix

    def likeness(angle):
        seen = cv2.warpAffine(grey, start(angle), (64, 64), flags=cv2.WARP_INVERSE_MAP | 1)
        return np.corrcoef(seen.ravel(), middle.ravel())[0, 1]

    rough = max(range(-180, 180, 3), key=likeness)
    if abs(rough) > 45:  # The alignment below only works within a quarter turn.
        turn = 90 * round(rough / 90)
        return turn + tilt_of(image.rotate(turn, expand=True), name)
    matrix = cv2.findTransformECC(middle, grey, start(rough), cv2.MOTION_EUCLIDEAN)[1]
    return float(np.degrees(np.arctan2(matrix[1, 0], matrix[0, 0])))


def tilts_of(images, name="rocket"):
    return np.array([tilt_of(image, name) for image in images])


def noisy_estimator(names=("rocket",), noise=0.3):
    """Stands in for the networks, so that a test of the fusion does not depend on their weights."""
    random = np.random.default_rng(0)

    def estimate(preview, options):
        angle = tilt_of(preview, max(names, key=lambda name: _match(preview, name)))
        turn = round(angle / 90) * 90
        return Estimate(turn, angle - turn + random.normal(0, noise), 0.99, 0.99, noise)

    return estimate


def _match(image, name):
    colours = [np.asarray(each).mean(axis=(0, 1)) for each in (image, views([0], name)[0])]
    return -abs(colours[0] - colours[1]).sum()
