"""Stage all that one file of a shot becomes: its own new content, and its sidecars."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from straighten.decide import policy
from straighten.errors import Explained, Skip
from straighten.formats import open_media
from straighten.formats.base import Frame, Media, Photo
from straighten.formats.metadata.changes import is_dated
from straighten.formats.sidecars import names
from straighten.options import Options
from straighten.pipeline.correcting import corrected_bytes
from straighten.pipeline.plans import Plan, result_of
from straighten.pipeline.shots import Item
from straighten.storage import files
from straighten.storage.files import Content, Source
from straighten.storage.originals import Replacement
from straighten.storage.outputs import Output
from straighten.storage.staging import Stage, Staged


@dataclass
class Draft:
    """Its methods stage files, which a dry run only checks."""

    item: Item
    plan: Plan
    options: Options
    stage: Stage
    replacements: list[Replacement] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    reported: Staged | None = None  # The file that the record names as the output.
    planned: Plan | None = None  # One that its sidecars hold already.

    def __post_init__(self) -> None:
        assert self.item.source
        self._source, self._holder = self.item.source, files.beside(self.item.job.path)
        found = () if self.plan.part else self.item.sidecars
        self._sidecars = {name: Source.read(self._holder.with_name(name)) for name in found}

    @property
    def in_sidecar(self) -> bool:
        return self.options.sidecar or bool(self.item.header and self.item.header.is_raw)

    @property
    def in_place(self) -> bool:
        if self.in_sidecar:
            return not self.options.output
        return self.options.inplace and not self.plan.part

    @property
    def name(self) -> Path:
        """Where its result goes, if that is not in place and no other has the name."""
        job = self.item.job
        folder = job.path.parent if self.options.inplace else job.output_folder
        return folder / (job.output_name or job.path.name)

    @property
    def _levelled(self) -> bool:
        return self.item.levelled or (self.plan.resamples and self.options.angle is None)

    @property
    def _origin(self) -> str:
        """One digest for all the bytes that its results are made from."""
        digests = [each.sha256 for each in (self._source, *self._sidecars.values())]
        return files.digest("".join(digests).encode()) if self._sidecars else digests[0]

    def _packet(self, name: str) -> bytes | None:
        content = self._sidecars[name].content if name in self._sidecars else None
        return content if isinstance(content, bytes) else None

    def _output(
        self,
        ending: str,
        content: Content | Callable[[Path], None],
        like: Path,
        mtime_ns: int | None,
    ) -> Staged:
        files.make_folders(self.name.parent, self._source.path.parent)
        new = self.stage.add(self.name.parent, content, like, mtime_ns)
        levelled = self._levelled and not self.in_sidecar
        self.outputs.append(Output(ending, new, self._source.path, self._origin, levelled))
        return new

    def _photo(
        self, content: Content | Callable[[Path], None], ending: str, is_dated: bool
    ) -> Staged:
        source = self._source
        # Without a date inside, the file's date is the only one that a photo has.
        mtime_ns = None if is_dated else source.status.st_mtime_ns
        if not self.in_place:
            return self._output(ending, content, source.path, mtime_ns)
        files.check_writable(source.path)
        new = self.stage.add(source.path.parent, content, source.path, mtime_ns)
        is_reviewed = bool(self.item.job.orders)
        order = result_of(source.path, self.plan, (1000, 1000)).order
        self.replacements.append(
            Replacement(source.path, source.path, source, new, self._levelled, is_reviewed, order)
        )
        return new

    def _sidecar_ending(self, name: str) -> str:
        own = self.item.job.path
        ending = name.removeprefix(own.stem)
        return (
            self.name.suffix + ending.removeprefix(own.suffix)
            if name.startswith(own.name)
            else ending
        )

    def _place_sidecars(self, packets: dict[str, bytes]) -> list[Staged]:
        staged = []
        for name, packet in packets.items():
            old = self._sidecars.get(name)
            like = old.path if old else self._source.path
            if not self.in_place:
                staged.append(self._output(self._sidecar_ending(name), packet, like, None))
            elif packet != self._packet(name):
                staged.append(new := self.stage.add(self._holder.parent, packet, like, None))
                if not old:
                    new.path.chmod(new.path.stat().st_mode & 0o666 | 0o200)
                is_link = old and old.path != self._holder.with_name(name)
                holder, target = (
                    (like, like) if is_link else (self._holder, self._holder.with_name(name))
                )
                self.replacements.append(Replacement(holder, target, old, new))
        if not self.in_place and not self.plan.part:
            # One that an earlier run put there would correct the new pixels a second time.
            possible = names.possible_sidecars(self.item.job.path.name, self.item.owns_stem)
            for name in set(possible) - packets.keys():
                self.outputs.append(
                    Output(self._sidecar_ending(name), None, self._source.path, self._origin)
                )
        return staged

    def _as_they_are(self) -> dict[str, bytes]:
        return {name: self._packet(name) or b"" for name in self._sidecars}

    def copy(self) -> None:
        """For a file that needs nothing, so that the set in the output folder is complete."""
        if not (self.options.dry_run or self.in_place):
            self.reported = self._photo(self._source.path, self.name.suffix, is_dated=False)
            self._place_sidecars(self._as_they_are())

    def drop_print(self, media: Media) -> None:
        """Take away one that a review has rejected, if an earlier run has cut it out."""
        if not self.options.dry_run and files.exists(self.name.parent):
            self.outputs.append(
                Output(self._print_ending(media), None, self._source.path, self._origin)
            )

    def _print_ending(self, media: Media) -> str:
        return f"-{self.plan.part}{media.cut_suffix(self.plan.page) or self.name.suffix}"

    def write_pixels(self, media: Media) -> None:
        plan, correction = self.plan, self.plan.corrections[0]
        packets = self._as_they_are()
        if packets:
            from straighten.formats.sidecars import following

            for packet in packets.values():
                following.check_follows(packet, media, correction)
        if self.options.dry_run:
            return
        content: Content | Callable[[Path], None]
        if isinstance(media, Photo):
            content, self.plan = corrected_bytes(media, plan)
        elif plan.part:
            content = lambda target: media.cut_out(plan.page, correction, target)  # noqa: E731
        else:
            content = lambda target: media.write(plan.corrections, target)  # noqa: E731
        ending = self._print_ending(media) if plan.part else self.name.suffix
        self.reported = self._photo(content, ending, is_dated(media.exif, media.xmp))
        if packets:
            with open_media(content if isinstance(content, bytes) else self.reported.path) as new:
                packets = {
                    n: following.followed(p, media, new, correction) for n, p in packets.items()
                }
        self._place_sidecars(packets)

    def write_sidecars(self, media: Media) -> None:
        from straighten.formats.sidecars import sidecar

        if not isinstance(media, Photo):
            raise Skip("a sidecar cannot level a video or a PDF")
        self.plan = Plan(self.plan.pages[:1])
        if self.plan.resamples:
            sidecar.check_no_embedded_crop(media)
        packets = self._merged(media)
        if all(self._packet(name) == packet for name, packet in packets.items()):
            nothing = replace(
                self.plan.leading.correction, turn=0, tilt=0.0, pitch=0.0, region=None
            )
            if self.plan.leading.status == "straightened":
                self.planned = self.plan
                self.plan = Plan([replace(self.plan.leading, status="level", correction=nothing)])
        if self.options.dry_run:
            return
        if not self.in_place:  # A sidecar is only found beside its photo, so the photo goes along.
            self.reported = self._photo(self._source.path, self.name.suffix, is_dated=False)
        self.reported = next(iter(self._place_sidecars(packets)), self.reported)

    def _merged(self, frame: Frame) -> dict[str, bytes]:
        from straighten.formats.sidecars import sidecar

        old = self._as_they_are()
        if self.plan.leading.status != "straightened":  # A review has taken it back.
            return {name: sidecar.withdrawn(packet, frame) for name, packet in old.items()}
        wanted = names.sidecars_to_write(self.item.job.path.name, list(old), self.item.owns_stem)
        # darktable reads Lightroom's sidecar only while it has none of its own.
        model = next(iter(old.values()), None)
        correction = self.plan.corrections[0]
        imports = len(wanted) > 1 and sidecar.is_lightrooms(model)
        return {
            name: sidecar.merged(old.get(name, model), frame, correction, imports=imports)
            for name in wanted
        }


def tilt_obstacle(item: Item, media: Media, options: Options) -> str | None:
    """Why no tilt could be written to this file, by trying one in a dry run."""
    options = replace(options, dry_run=True, only=None)
    trial = Plan([policy.obey(1, options)] * media.pages)
    try:
        draft = Draft(item, trial, options, Stage())
        if draft.in_sidecar:
            draft.write_sidecars(media)
        else:
            media.check_tilt()
            draft.write_pixels(media)
    except Explained as obstacle:
        return str(obstacle)
    return None
