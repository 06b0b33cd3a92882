"""Whatever people do in a folder, in whatever order, nothing that they put there is lost."""

import contextlib
import io
import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from PIL import Image

import straighten
from straighten.decide.evidence import Estimate
from straighten.decide.paper import Paper, Sheet
from straighten.estimators import looking
from straighten.geometry import Region
from tests.formats.judging import xmp_with

PHOTOS = st.sampled_from(["a.jpg", "b.jpg", "a.png", "a-1.jpg", "out/a.jpg", "straightened/a.jpg"])
FILES = PHOTOS | st.sampled_from(["a.xmp", "a.jpg.xmp", "out/a.xmp", "out/a (2).jpg"])
TARGETS = PHOTOS | st.sampled_from([".", "out"])
ANGLES = st.sampled_from([0, 90, 3, -90])
TWO_PRINTS = Paper(
    (80, 64),
    tuple(Sheet(Estimate(0, 2.0, 1, 1, 0.05), Region(x, 0.5, 0.3, 0.4), False) for x in (0.3, 0.7)),
)


class Folder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = contextlib.ExitStack()
        self.stack.enter_context(
            contextlib.chdir(self.stack.enter_context(tempfile.TemporaryDirectory()))
        )
        # Every photo is a page of two prints, which takes no time to find.
        self.stack.callback(setattr, looking, "find_paper", looking.find_paper)
        looking.find_paper = lambda *_, **__: TWO_PRINTS
        self.numbers, self.precious = itertools.count(), set()
        self.put("a.jpg")

    def teardown(self):
        self.stack.close()

    def everything(self):
        return {path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    @contextlib.contextmanager
    def by_the_user(self):
        yield
        self.precious &= self.everything()

    def check(self, results):
        assert [each.reason for each in results if each.code == "unexpected"] == []

    @rule(name=FILES, through_links=st.booleans())
    def put(self, name, through_links=False):
        """Another photo under a used name, or an edit of whatever has it."""
        number, path = next(self.numbers), Path(name)
        file = io.BytesIO(xmp_with(f'xmlns:n="urn:n" n:n="{number}"'))
        if path.suffix != ".xmp":
            pixels = np.random.default_rng(number).integers(0, 255, (64, 80, 3), np.uint8)
            Image.fromarray(pixels).save(
                file := io.BytesIO(), Image.registered_extensions()[path.suffix]
            )
        with self.by_the_user():
            path.parent.mkdir(exist_ok=True)
            if not through_links:
                path.unlink(missing_ok=True)
            path.write_bytes(file.getvalue())
        self.precious.add(file.getvalue())

    @rule(old=FILES, new=FILES, how=st.sampled_from([os.replace, os.link]))
    def rename_or_link(self, old, new, how):
        with self.by_the_user(), contextlib.suppress(OSError):
            how(old, new)

    @rule(name=FILES)
    def delete(self, name):
        with self.by_the_user():
            Path(name).unlink(missing_ok=True)

    @rule(
        target_=TARGETS,
        angle=ANGLES,
        sidecar=st.booleans(),
        where=st.sampled_from([{}, {"inplace": True}, {"output": "out"}, {"output": "."}]),
    )
    def correct(self, target_, angle, sidecar, where):
        self.check(straighten.straighten_files(target_, angle=angle, sidecar=sidecar, **where))

    @rule(target_=TARGETS, where=st.sampled_from([{"inplace": True}, {"output": "out"}]))
    def split(self, target_, where):
        self.check(straighten.straighten_files(target_, split=True, **where))

    @rule(target_=TARGETS, force=st.booleans())
    def undo(self, target_, force):
        self.check(straighten.undo(target_, force=force, recursive=True))

    @invariant()
    def nothing_is_lost(self):
        assert self.precious <= self.everything()


TestFolder = Folder.TestCase
TestFolder.settings = settings(
    max_examples=int(os.environ.get("STRAIGHTEN_FOLDERS", 25)), stateful_step_count=30
)
