import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

import straighten
from straighten.cores import usable_cores
from straighten.geometry import cropped_size, rotation
from straighten.options import Options
from tests.benchmarks import inputs
from tests.benchmarks.inputs import LARGE, MEDIUM, SMALL, TILT

PYTHON = shlex.quote(sys.executable)
STRAIGHTEN = f"{PYTHON} -m straighten -q"
EACH = f"ls *.jpg | xargs -n 1 -P {usable_cores()}"
DECODE = (
    "import glob, os, concurrent.futures as c; from PIL import Image; "
    f"list(c.ThreadPoolExecutor({usable_cores()}).map("
    "lambda name: Image.open(name).load(), glob.glob('*.jpg')))"
)
# A child's peak memory starts at its parent's, so a small process does the measuring.
MEASURE = (
    "import os, resource, sys, time; start = time.perf_counter(); code = os.system(sys.argv[1]); "
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); "
    "sys.exit(bool(code))"
)


def timed(command, folder, repeats=1):
    """The best wall time in seconds, and the largest process in megabytes."""
    runs = []
    for _ in range(repeats):
        for output in ("out", "straightened"):
            shutil.rmtree(folder / output, ignore_errors=True)
        (folder / "out").mkdir()
        printed = subprocess.check_output([sys.executable, "-c", MEASURE, command], cwd=folder)
        seconds, kilobytes = printed.split()[-2:]
        runs.append((float(seconds), int(kilobytes) // 1024))
    return min(runs)


def batch(root, count, size, needs):
    folder = Path(tempfile.mkdtemp(dir=root))
    inputs.jpeg(folder / "0.jpg", size, needs)
    for number in range(1, count):
        shutil.copy(folder / "0.jpg", folder / f"{number}.jpg")
    return folder


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*names):
    print()
    row(*names)
    print("|---" * len(names) + "|")


def peers(root):
    width, height = cropped_size(LARGE, TILT, "aspect")
    crop = f"-gravity center -crop {width}x{height}+0+0 +repage"
    told = f"mogrify -path out -distort SRT {-TILT} {crop}"
    matrix = rotation(TILT)
    left, top = (matrix @ LARGE - (width, height)) / 2
    vips = (
        f"""sh -c 'vips affine $0 out/$0[Q=92] "{" ".join(map(str, matrix.ravel()))}" """
        f"""--interpolate bicubic --oarea="{left:.0f} {top:.0f} {width} {height}"'"""
    )
    tilted, alone = batch(root, 8, LARGE, TILT), batch(root, 1, LARGE, TILT)
    one_thread = "export MAGICK_THREAD_LIMIT=1 VIPS_CONCURRENCY=1;"
    rivals = {
        "`mogrify -distort SRT`, told the angle": told,
        "`mogrify -deskew`": f"mogrify -path out -deskew 40% {crop}",
        "`vips affine`, told the angle": vips,
    }
    heading("Job", "straighten", "Peak memory", "Peer", "Its time", "Ratio")

    def compare(job, ours, name, theirs):
        row(
            job,
            f"{ours[0]:.2f} s",
            f"{ours[1]} MB",
            name,
            f"{theirs:.2f} s",
            f"{theirs / ours[0]:.2f}×",
        )

    for job, folder, setting in [
        ("8 tilted 24 MP JPEGs", tilted, one_thread),
        ("One of them", alone, ""),
    ]:
        ours = timed(f"{STRAIGHTEN} .", folder, 2)
        assert (folder / "straightened/0.jpg").read_bytes() != (folder / "0.jpg").read_bytes()
        for name, command in rivals.items():
            compare(job, ours, name, timed(f"{setting} {EACH} {command}", folder)[0])
    level = batch(root, 40, LARGE, 0)
    decoding = timed(f"{PYTHON} -c {shlex.quote(DECODE)}", level, 2)[0]
    compare(
        "40 level 24 MP JPEGs, `-i`",
        timed(f"{STRAIGHTEN} -i .", level, 2),
        "Pillow, only decoding",
        decoding,
    )


def start_up(root):
    folder = batch(root, 1, SMALL, TILT)
    heading("Whole process", "Time")
    for arguments in ("--version", "--help", "0.jpg"):
        row(
            f"`straighten {arguments}`", f"{timed(f'{STRAIGHTEN} {arguments}', folder, 5)[0]:.2f} s"
        )


def features(root):
    made = [
        ("JPEG", "jpg", inputs.jpeg, LARGE, {}),
        ("PNG", "png", inputs.png, LARGE, {}),
        ("48-bit TIFF", "tif", inputs.tiff_48, LARGE, {}),
        ("HEIC", "heic", inputs.heic, MEDIUM, {}),
        ("RAW sidecar", "dng", inputs.raw, MEDIUM, {}),
        ("A print on a bed", "jpg", inputs.scan, MEDIUM, {}),
        ("`--split`, four prints", "jpg", inputs.page, MEDIUM, {"split": True}),
        ("`--report`", "jpg", inputs.jpeg, LARGE, {"report": True}),
        ("Video, 60 frames", "mp4", inputs.video, (1920, 1080), {}),
    ]
    heading("One tilted file", "Small: command", "API", "Large", "Command", "API")
    for name, suffix, make, large, options in made:
        cells = []
        for size in ((640, 360) if suffix == "mp4" else SMALL, large):
            folder = Path(tempfile.mkdtemp(dir=root))
            make(path := folder / f"a.{suffix}", size)
            flags = {"split": "--split", "report": "-n --report a.html"}.get("".join(options), "")
            command = timed(f"{STRAIGHTEN} {flags} -o out {path.name}", folder)[0]
            api = "n/a"
            if "report" not in options:
                start = time.perf_counter()
                results = straighten.straighten_files(path, output=folder / "api", **options)
                api = f"{time.perf_counter() - start:.2f} s"
                assert {result.status for result in results} == {"straightened"}, results
            cells += [f"{size[0]} × {size[1]}", f"{command:.2f} s", api]
        row(name, *cells[1:])


def scaling(root):
    """With a given angle: the networks cost the same for every photo, and would hide the rest."""
    heading("Small photos", "`-i --angle 90`, each", "Peak memory", "`--undo`, each", "Peak memory")
    for count in (1000, 10000):
        folder, cells = batch(root, count, (300, 200), 0), []
        for arguments in ("-i --angle 90", "--undo"):
            seconds, megabytes = timed(f"{STRAIGHTEN} {arguments} .", folder)
            cells += [f"{1000 * seconds / count:.1f} ms", f"{megabytes} MB"]
        row(count, *cells)


def live(root):
    from straighten.cli.live.showing import play

    path = root / "clip.mp4"
    inputs.video(path, (1280, 720), frames=300)
    start = time.perf_counter()
    shown = sum(1 for _ in play(str(path), Options(), paced=False))
    heading("`--live`, as fast as it goes", "Frames a second")
    row("1280 × 720", f"{shown / (time.perf_counter() - start):.0f}")


PARTS = {part.__name__: part for part in (peers, start_up, features, scaling, live)}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts):
    """Print the tables of docs/speed.md. Needs ImageMagick, libvips and, for live, a display."""
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
    straighten.estimate(inputs.picture(SMALL))  # The API is timed with its models loaded.
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as root:
            PARTS[part](Path(root))


main()
