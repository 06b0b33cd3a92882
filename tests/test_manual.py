"""The manual's commands run as they are printed, and it names all that a user can meet."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from straighten.cli.main import main
from straighten.reasons import Reason
from tests.benchmarks import inputs
from tests.running import crooked, photo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Installing is tried by .ci/run, and measuring needs the photo sets.
ELSEWHERE = re.compile(r"^uv |python -m (models|tests)\.", re.MULTILINE)
BLOCKS = [
    pytest.param(language, code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(
        re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    )
    if not ELSEWHERE.search(code)
]


@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_a_block_runs(here, language, code):
    for program in ("jq", "parallel"):
        if f"{program} " in code and not shutil.which(program):
            pytest.skip(f"{program} is absent")
    for folder in (".", "shoot", "album", "shoebox", "card", "photos", "archive/1999"):
        photo(f"{folder}/a.jpg", 94)
    photo("site/a.jpg")
    crooked("rocket", 90).save("shoebox/letters.pdf")
    Path("hosts").write_text(":\n")
    if "clip.mp4" in code:
        inputs.video(here / "clip.mp4", (320, 180), frames=10)
    script = f"set -eo pipefail\n{code}"
    if language == "python":
        script = 'straighten a.jpg --angle 90 --write-angle -o photo.jpg && python -c "$0"'
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-c", script, code],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_the_reference_has_every_option_and_code():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    options = [name for each in main.params for name in each.opts if name.startswith("--")]
    assert [name for name in [*options, *(f"`{r}`" for r in Reason)] if name not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [each for each in targets if not (page.parent / each).exists()] == []
