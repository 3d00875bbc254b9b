"""A source that keeps changing, its target, and what must be true of them after any fault."""

import json
from dataclasses import dataclass, field

from support.databases import Database

import tieout

TABLE = "create table t (id integer primary key, version integer, note text)"
SERVERS = ["postgres", "mysql"]
_DIGITS = "(" + " union all ".join(f"select {digit} as d" for digit in range(10)) + ")"
_MODES = {"incremental": {"mode": "merge", "incremental": {"column": "version", "lookback_ids": 0}}, "replace": {}}


@dataclass
class Ledger:
    source: Database
    target: Database
    mode: str  # incremental, replace, or create: the first incremental run, into no table
    version: int = 1
    old: list | None = field(default=None, repr=False)

    @classmethod
    def opened(cls, source, target, mode, rows, width):
        places = range(len(str(rows - 1)))
        number = " + ".join(f"{10**place} * n{place}.d" for place in places)
        digits = ", ".join(f"{_DIGITS} n{place}" for place in places)
        source.sql(f"{TABLE}; insert into t select {number}, 1, '{'x' * width}' from {digits} where {number} < {rows}")
        ledger = cls(source, target, mode)
        if mode != "create":
            assert ledger.copy().published
        ledger.advance()
        return ledger

    @property
    def settings(self):
        return _MODES.get(self.mode, _MODES["incremental"])

    def copy(self, source=None, target=None, **more):
        return tieout.copy(source or self.source.url, "t", target or self.target.url, "t", **self.settings, **more)

    def advance(self):
        """Half of the rows change, and one is added."""
        self.version += 1
        self.source.sql(
            f"update t set version = {self.version} where id % 2 = {self.version % 2};"
            f"insert into t values ({-self.version}, {self.version}, 'new')"
        )
        if self.mode == "create":
            self.target.sql("drop table if exists t")
        self.old = self.published()

    def published(self):
        return self.target.rows("select * from t order by id") if "t" in self.target.tables() else None

    def state(self):
        """'old' or 'new'. Fails if the target is neither, or if its watermark speaks of other rows than it has."""
        found = self.published()
        is_new = found == self.source.rows("select * from t order by id")
        assert is_new or found == self.old
        if found and self.mode != "replace":
            ((marks,),) = self.target.rows("select watermarks from _tieout_control")
            assert json.loads(marks)["copy.version"] == str(max(row[1] for row in found))
        return "new" if is_new else "old"

    def recovers(self):
        """The next run needs no help, and leaves nothing behind."""
        record = self.copy()
        assert (record.verdict, record.published, self.state()) == ("pass", True, "new")
        assert self.target.staging_tables() == []
