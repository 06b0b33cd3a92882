"""Run the command as a user would, and make photos for it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from PIL import Image, ImageOps

from straighten.cli.main import main
from tests.samples import sample

COMMAND = [sys.executable, "-m", "straighten"]


def run(*arguments, stdin=None):
    return CliRunner().invoke(
        main, [str(each) for each in arguments], stdin, catch_exceptions=False
    )


def records(*arguments, exit_code=0, stdin=None):
    outcome = run("--json", *arguments, stdin=stdin)
    assert outcome.exit_code == exit_code, outcome.stderr
    return [json.loads(line) for line in outcome.stdout.splitlines()]


def start(*arguments, **settings):
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **settings)


def crooked(name, needs=0.0):
    """A sample that needs this correction, made without the product's own geometry."""
    turn = round(needs / 90) * 90
    image = sample(name).rotate(turn - needs, Image.Resampling.BICUBIC)
    radians = np.radians(abs(needs - turn))
    scale = 1 / (np.cos(radians) + np.sin(radians) * max(image.size) / min(image.size))
    margin = [int(np.ceil(side * (1 - scale) / 2)) for side in image.size]
    return ImageOps.crop(image, tuple(margin)).rotate(-turn, expand=True)


def photo(path, needs=0.0, name="rocket", **saving):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    crooked(name, needs).save(path, quality=92, **saving)
    return path


def shown(path):
    with Image.open(path) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def remaining_angle(image, name="rocket"):
    """The correction that the pixels still need, found by matching them against the sample."""
    original = sample(name).convert("L")

    def middle(picture):
        x, y = picture.width / 2, picture.height / 2
        box = (x - 80, y - 80, x + 80, y + 80)
        return np.asarray(picture.resize((80, 80), box=box), dtype=float)

    grey = image.convert("L")
    target = middle(original)

    def mismatch(angle):
        return np.abs(middle(grey.rotate(angle, Image.Resampling.BILINEAR, True)) - target).mean()

    rough = min(range(-177, 181, 3), key=mismatch)
    return min(np.arange(rough - 3, rough + 3, 0.1), key=mismatch)


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }
