"""Pack the data for another machine, in small parts: `python -m models.data.pack --help`."""

import io
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from models.data.manifest import PANORAMAS, by_kind
from models.photos import load
from models.training.atlas import PANORAMA_PIXELS, PHOTO_PIXELS
from models.training.validation import VALIDATION
from straighten.cores import usable_cores

QUALITY = 72
# Of a zip file's two headers for each entry, besides its name.
_ENTRY_BYTES = 100


def _contents(root: Path) -> Iterator[tuple[str, bytes]]:
    """Each keeps its name, by which it is split and labelled. Pillow tells formats by content."""
    if (root / VALIDATION).exists():
        yield VALIDATION, (root / VALIDATION).read_bytes()
    with ThreadPoolExecutor(usable_cores()) as pool:
        for kind, paths in by_kind(root, "train").items():

            def small(path: Path, kind: str = kind) -> tuple[str, bytes]:
                image = load(path, PANORAMA_PIXELS if kind == PANORAMAS else PHOTO_PIXELS)
                image.save(file := io.BytesIO(), "WEBP", quality=QUALITY, method=2)
                return path.relative_to(root).as_posix(), file.getvalue()

            yield from pool.map(small, paths)


def pack(root: Path, out: Path, part_bytes: int) -> list[Path]:
    out.mkdir(parents=True, exist_ok=True)
    parts: list[Path] = []
    archive, room = None, 0
    for name, data in _contents(root):
        size = len(data) + 2 * len(name.encode()) + _ENTRY_BYTES
        if archive is None or size > room:
            if archive:
                archive.close()
            parts.append(out / f"part-{len(parts) + 1:02}.zip")
            archive, room = zipfile.ZipFile(parts[-1], "w"), part_bytes
        archive.writestr(name, data)
        room -= size
    if archive:
        archive.close()
    return parts


def unpack(root: Path) -> None:
    """Open any parts that have been put into `root`."""
    for part in sorted(root.glob("part-*.zip")):
        with zipfile.ZipFile(part) as archive:
            archive.extractall(root)
        part.unlink()


@click.command()
@click.argument("root", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=Path)
@click.option("--megabytes", default=48.0, show_default=True, help="The most that one part takes.")
def main(root: Path, out: Path, megabytes: float) -> None:
    """Shrink ROOT's training photos into OUT. Training opens the parts in its own ROOT."""
    click.echo(f"{len(pack(root, out, round(megabytes * 1e6)))} parts in {out}")


if __name__ == "__main__":
    main()
