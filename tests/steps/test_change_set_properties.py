"""On random tables, keys, filters and modes: rows outside the scope never change, the scope equals the source, the
counts are true, and undo restores the table exactly."""

import random
from collections import Counter

import pytest
from support.databases import ENGINES

import tieout

KEYS = {"none": "", "id": ", primary key (id)", "wide": ", primary key (region, id)"}
WORDS = ["", "a", "A", "a ", "é", None]


def literal(value):
    return "null" if value is None else f"'{value}'" if isinstance(value, str) else str(value)


def table(name, key, rows, own=""):
    columns = f"id integer, region varchar(2), word varchar(9), amount integer{own}"
    values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
    script = f"drop table if exists {name}; create table {name}({columns}{KEYS[key]})"
    return script + (f"; insert into {name} values {values}" if rows else "")


def random_rows(chance, key, like=()):
    """Few values, so that equal rows, repeats and shared keys are all common. Each id belongs to one region."""
    numbers = [chance.randrange(12) for _ in range(chance.randrange(14))]
    rows = [(n, "eu" if n % 3 else "us", chance.choice(WORDS), chance.choice([0, 1, None])) for n in numbers]
    rows += [row[:4] for row in like if chance.random() < 0.5]
    if key == "none":
        return rows + [row for row in rows if chance.random() < 0.3]
    return list({row[0]: row for row in rows}.values())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("engine", [*ENGINES, "mysql_second"])
def test_a_change_set_touches_only_its_scope_and_can_be_undone(database, engine, seed):
    chance, source, target = random.Random(f"{engine} {seed}"), database("sqlite"), database(engine)
    for number in range(8):
        source_key, target_key = chance.choice(list(KEYS)), chance.choice(list(KEYS))
        source_key = "id" if source_key == "none" and target_key != "none" else source_key
        mode = "replace" if source_key == "none" else chance.choice(["replace", "merge"])
        # An own column tells apart rows that are otherwise alike only where they have a key.
        old = random_rows(chance, "id" if mode == "merge" else target_key)
        old = [(*row, row[0] + 100) for row in old]
        new = random_rows(chance, source_key, like=old)
        where = chance.choice([None, "region = 'eu'"])
        name = f"t{number}"
        source.sql(table(name, source_key, new))
        target.sql(table(name, target_key, old, own=", own integer default -1"))
        case = (source_key, target_key, mode, where, old, new)

        record = tieout.copy(source.url, name, target.url, name, mode=mode, where=where, allow="shrink")
        assert record.published and record.ties_out, (case, record.checks)
        after = target.rows(f"select * from {name}")
        read = [row for row in new if not where or row[1] == "eu"]
        ids = {row[0] for row in read}

        def in_scope(row, mode=mode, where=where, ids=ids):
            return row[0] in ids if mode == "merge" else not where or row[1] == "eu"

        assert Counter(row for row in after if not in_scope(row)) == Counter(row for row in old if not in_scope(row)), (
            case
        )
        assert Counter(row[:4] for row in after if in_scope(row)) == Counter(read), case
        changes, before = record.changes, Counter(row[:4] for row in old if in_scope(row))
        assert changes.unchanged == (before & Counter(read)).total(), case
        assert changes.unchanged + changes.updated + changes.removed == before.total(), case
        assert sum(row[4] == -1 for row in after) == changes.added, case  # every other row kept its own column

        again = tieout.copy(source.url, name, target.url, name, mode=mode, where=where).changes
        assert (again.added, again.updated, again.removed) == (0, 0, 0), case
        for _ in range(2):
            assert tieout.undo(target.url, name).undoes, case
        restored = target.rows(f"select * from {name}")
        assert Counter(restored) == Counter(old), case
    assert not target.staging_tables()
