"""What was decided on the review page, by each photo's content, so that no name matters."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from straighten.storage import attributes

Decision = dict[str, Any]
VERSION = 1


class Decisions:
    """Any thread may use it. Its failures are `OSError`s."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(attributes.folder_mode(0o700), parents=True, exist_ok=True)
        self._path, self._lock = folder / f"decisions-{VERSION}.sqlite", threading.Lock()
        self._path.touch(0o600)
        self._database = sqlite3.connect(self._path, timeout=30, check_same_thread=False)
        with self._transaction() as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS decisions (key TEXT PRIMARY KEY, decision TEXT)"
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as failure:
            raise OSError(f"{self._path}: {failure}") from failure

    def on(self, key: str) -> Decision | None:
        with self._transaction() as database:
            row = database.execute("SELECT decision FROM decisions WHERE key = ?", [key]).fetchone()
        decision: Decision | None = row and json.loads(row[0])
        return decision

    def save(self, changes: Sequence[tuple[str, Decision | None]]) -> None:
        with self._transaction() as database:
            rows = [(key, json.dumps(decision)) for key, decision in changes]
            database.executemany("REPLACE INTO decisions VALUES (?, ?)", rows)
