"""The store in a local file."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from operator import attrgetter
from pathlib import Path

from kubetide.adapters.store.base import ANY_VERSION, Record, RecordChange, StoreError, lost_race

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS records (
        pk TEXT NOT NULL, sk TEXT NOT NULL, body TEXT NOT NULL, version TEXT NOT NULL, format INTEGER NOT NULL,
        expires INTEGER, PRIMARY KEY (pk, sk))""",
    "CREATE INDEX IF NOT EXISTS expiring ON records (expires) WHERE expires IS NOT NULL",
)
_SELECT = "SELECT pk, sk, CAST(body AS TEXT), version, format, expires FROM records WHERE pk = ?"
_PUT = "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)"
_ROW = attrgetter("partition", "key", "body", "version", "format", "expires")
_PAGE = 1000
_LOCK_WAIT_SECONDS = 20


class SqliteStore:
    def __init__(self, path: str) -> None:
        self._path = Path(path).expanduser().absolute()
        with self._connection() as database:
            for statement in _SCHEMA:
                database.execute(statement)

    def get(self, partition: str, key: str) -> Record | None:
        with self._connection() as database:
            row = database.execute(f"{_SELECT} AND sk = ?", (partition, key)).fetchone()
        return Record(*row) if row else None

    def scan(
        self, partition: str, *, after: str | None = None, descending: bool = False, page: int | None = None
    ) -> Iterator[Record]:
        beyond, order = ("<", "DESC") if descending else (">", "ASC")
        while True:
            where, values = ("", ()) if after is None else (f"AND sk {beyond} ?", (after,))
            with self._connection() as database:
                query = f"{_SELECT} {where} ORDER BY sk {order} LIMIT ?"
                rows = database.execute(query, (partition, *values, page or _PAGE)).fetchall()
            yield from (Record(*row) for row in rows)
            if len(rows) < (page or _PAGE):
                return
            after = rows[-1][1]

    def commit(self, changes: Sequence[RecordChange]) -> None:
        with self._transaction() as database:
            for change in changes:
                key = (change.partition, change.key)
                (stored,) = database.execute("SELECT max(version) FROM records WHERE pk = ? AND sk = ?", key).fetchone()
                if change.expected not in (ANY_VERSION, stored):
                    raise lost_race(change)
                if change.record:
                    database.execute(_PUT, _ROW(change.record))
                else:
                    database.execute("DELETE FROM records WHERE pk = ? AND sk = ?", key)

    def append(self, records: Sequence[Record]) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM records WHERE expires < ?", (time.time(),))
            database.executemany(_PUT, map(_ROW, records))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """One for each use, since a connection belongs to one thread."""
        try:
            with closing(sqlite3.connect(self._path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)) as database:
                database.text_factory = lambda raw: raw.decode(errors="replace")  # one bad record is not a bad store
                yield database
        except sqlite3.Error as failure:
            fix = "KUBETIDE_DB must name a SQLite file, or a new file, in a folder that can be written"
            raise StoreError(f"cannot use the store {self._path}: {failure}; {fix}") from None
