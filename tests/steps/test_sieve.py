"""The servers' digests give the answer that reading every row gives, whatever small difference is planted."""

import math
import random
import uuid
from dataclasses import replace

import pytest
from support.planting import planted
from support.sieving import in_small_ranges, insert

import tieout
from tieout.config.address import from_url
from tieout.engines import connected
from tieout.engines.mysql import session as mysql_session
from tieout.engines.mysql.digests import MySqlDigests
from tieout.model.selection import Filter, Selection
from tieout.steps import sieve
from tieout.steps.transfer import read_back

PAIRINGS = [
    ("mysql", "postgres"),
    ("postgres", "mysql_second"),
    ("mysql_second", "mysql"),
    ("postgres", "postgres_second"),
    ("mysql", "mysql"),
    ("mysql_second", "mysql_second"),
]
LONG = "é" * 300
# For each column: its type in PostgreSQL and in MySQL, and values that a careless spelling would take for each other.
COLUMNS = {
    "a": ("text", "text", [None, "", " ", ",", "0,", "NULL", r"\N", "a", "A", "a ", "á", "a\u0301", "😀", "😁", "?"]),
    "b": ("varchar(20)", "varchar(20) collate utf8mb4_bin", [None, "", ",", "\n", "1,a", "a", "ß", "ss"]),
    "latin": ("varchar(9)", "varchar(9) character set latin1", ["é", "Ã©", "€", "\u0081", "e", None]),
    "wide": ("text", "text character set utf16", ["a", "慡", "aa", LONG + "a", LONG + "b", "x" * 400, "x" * 401]),
    "padded": ("char(4)", "char(4)", ["a", " a", "", None]),
    "bytes": ("bytea", "blob", [None, b"", b"\0", b"\0\0", b"\xff", b"\xfe", b"?", b"x" * 300, b"x" * 299 + b"y"]),
    "n": ("bigint", "bigint", [None, 0, 1, 11, -1, 2**63 - 1, 2**63 - 2]),
    "m": ("integer", "int(6) zerofill", [None, 0, 1, 11]),
    "flag": ("boolean", "tinyint(1)", [None, True, False]),
    "amount": ("numeric(40,20)", "decimal(40,20)", [None, "0", "0.00000000000000000001", "1", "10", "1.00000000000000000001"]),
    "twice": ("float8", "double", [None, 0.0, 0.1, math.nextafter(0.1, 1), 1 / 3, math.nextafter(1 / 3, 1), -0.00012345678901234567, -0.00012345678901234569]),
    "once": ("real", "float", [None, 1.0, 1.0000001, 16777216.0, 16777218.0, 0.1]),
    "day": ("date", "date", [None, "2024-01-10", "2024-01-01", "2024-10-01"]),
    "at": ("timestamp", "datetime(6)", [None, "2024-01-10 00:00:00", "2024-01-10 00:00:10", "2024-01-10 00:00:01", "2024-01-10 00:00:00.1", "2024-01-10 00:00:00.000001"]),
    "instant": ("timestamptz", "timestamp(3) null", [None, "2024-01-10 00:00:00", "2024-01-10 00:00:00.01", "2024-01-10 00:00:00.1"]),
    "clock": ("time", "time(6)", [None, "00:00:00", "00:00:10", "00:00:01", "00:00:00.000001"]),
    "doc": ("jsonb", "json", [None, "null", '"null"', '{"a": 1}', '{"a": "1"}', "[1, 2]", "[2, 1]"]),
    "tag": ("uuid", "char(36)", [None, str(uuid.UUID(int=1)), str(uuid.UUID(int=16))]),
}  # fmt: skip
# Two neighbouring cells, and two others that run together alike.
SHIFTS = [
    ({"a": "x,", "b": "y"}, {"a": "x", "b": ",y"}),
    ({"a": "x,1,y", "b": ""}, {"a": "x", "b": "y,0,"}),
    ({"a": None, "b": "x"}, {"a": "x", "b": None}),
    ({"n": 1, "m": 11}, {"n": 11, "m": 1}),
    ({"n": None, "m": 1}, {"n": 1, "m": None}),
]


@pytest.fixture
def settled(monkeypatch):
    return in_small_ranges(monkeypatch)


def filled(database, rows, table="t"):
    is_postgres = database.engine == "postgres"
    columns = ", ".join(f"{name} {types[not is_postgres]}" for name, types in COLUMNS.items())
    database.sql(f"drop table if exists {table}; create table {table}(id integer primary key, {columns})")
    # The servers' own zones are the same, so an instant without one is the same in each.
    return insert(database, table, [(key, *row.values()) for key, row in rows.items()])


def random_row(chance):
    return {name: chance.choice(values) for name, (*_, values) in COLUMNS.items()}


def answer(record):
    rows = replace(record.rows, samples=sorted(record.rows.samples, key=repr) if len(record.rows.samples) < 20 else [])
    return record.ties_out, rows, record.checks, record.bridges, {replace(one, example=None) for one in record.causes}


def held_to_the_stream(monkeypatch, source, target, **settings):
    sieved = tieout.compare(source.url, "t", target.url, "t", **settings)
    with monkeypatch.context() as patch:
        patch.setattr(sieve, "has_safe_spelling", lambda pair: False)
        assert answer(sieved) == answer(tieout.compare(source.url, "t", target.url, "t", **settings))
    return sieved


@pytest.mark.parametrize("engines", PAIRINGS, ids="-".join)
def test_one_planted_difference_is_found_as_the_stream_finds_it(database, monkeypatch, settled, engines):
    chance, (source, target) = random.Random(str(engines)), map(database, engines)
    rows = {key: random_row(chance) for key in chance.sample(range(-500, 500), 60)}
    assert held_to_the_stream(monkeypatch, filled(source, rows), filled(target, rows)).ties_out
    assert settled.pop() >= 54  # all but the two ends, so the servers do spell every type alike
    for fault in ("cell", "cell", "missing", "extra", "beyond", "moved"):
        other, key, name = dict(rows), chance.choice(list(rows)), chance.choice(list(COLUMNS))
        if fault == "cell":
            other[key] = rows[key] | {name: chance.choice([v for v in COLUMNS[name][2] if v != rows[key][name]])}
        if fault in ("missing", "moved"):
            del other[key]
        if fault in ("extra", "moved"):
            other[next(free for free in range(key, 600) if free not in rows)] = rows[key]
        if fault == "beyond":
            other[chance.choice([-(2**31), 2**31 - 1])] = rows[key]
        assert not held_to_the_stream(monkeypatch, source, filled(target, other)).ties_out, (fault, key, name)
        assert settled.pop() >= 40


@pytest.mark.parametrize("engines", PAIRINGS, ids="-".join)
def test_no_two_values_that_look_alike_have_one_digest(database, tmp_path, engines):
    source, target = map(database, engines)
    plain = random_row(random.Random(0))
    changes = [{name: value} for name, (*_, values) in COLUMNS.items() for value in values if value != plain[name]]
    rows = [plain | change for change in [{}, *changes, *(one for both in SHIFTS for one in both)]]
    rows = list({repr(row): row for row in rows}.values())
    addresses = [from_url(filled(one, dict(enumerate(rows))).url, tmp_path) for one in (source, target)]
    ranges = [Filter("id", str(key), str(key + 1)) for key in range(len(rows))]
    with connected(*addresses, write=False) as both:
        servers = (engine.range_digests(engine.source(Selection("t")), list(COLUMNS), ["id"]) for engine in both)
        before, after = ([one.digest for one in server.digests(ranges)] for server in servers)
    assert before == after
    assert len(set(before) - {None}) == len(rows)


def test_what_postgresql_alone_has_is_told_apart(database, monkeypatch, settled):
    pairs = [
        ("pair", "null", "row(null, null)"),
        ("inet", "'10.0.0.1/32'", "'10.0.0.1/31'"),
        ("text[]", "'{NULL}'", "'{\"NULL\"}'"),
        ("interval", "'1 mon'", "'30 days'"),
        ("timestamptz", "'0044-03-15 BC'", "'0044-03-15'"),
        ("date", "'infinity'", "'-infinity'"),
        ("numeric", "'NaN'", "null"),
        ("bit(64)", "(-1)::bigint::bit(64)", "1::bit(64)"),
        ("money", "1000", "1"),
    ]
    columns = ", ".join(f"c{place} {kind}" for place, (kind, *_) in enumerate(pairs))
    script = f"create type pair as (x int, y int); create table t(id int primary key, {columns});"
    script += "insert into t(id) select generate_series(1, 120);"
    source, target = (
        database("postgres", script + "".join(f"update t set c{n} = {pair[side]} where id = {12 * n + 9};" for n, pair in enumerate(pairs)))
        for side in (1, 2)
    )  # fmt: skip
    for side in (source, target):  # the same on both sides, and a server sorts it otherwise than its text
        side.sql("update t set c5 = '0044-03-15 BC' where id = 50; update t set c5 = '0001-01-01' where id = 51")
    assert held_to_the_stream(monkeypatch, source, target).rows.changed == len(pairs)
    assert settled.pop() > 30


def test_equal_values_that_the_servers_spell_differently_are_fetched_and_tie_out(database, monkeypatch, settled):
    script = "create table t(id int primary key, x {}); insert into t select n, 0.5 from generate_series(1, 40) n;"
    script += "update t set x = 0.1 where id = 20"
    source, target = (database("postgres", script.format(kind)) for kind in ("float8", "real"))
    assert held_to_the_stream(monkeypatch, source, target).ties_out
    assert settled.pop() == 33


@pytest.mark.parametrize("engine", ["mysql", "mysql_second"])
@pytest.mark.parametrize("trusts_the_server", [False, True])
def test_a_digest_that_the_server_cut_short_proves_nothing(database, monkeypatch, settled, engine, trusts_the_server):
    """The lines of a range agree up to the cut. With the guard off, the difference after it goes unseen."""
    rows = [(key, "x" * 50) for key in range(40)]
    source, target = (insert(database(engine, "create table t(id int primary key, a text)"), "t", rows) for _ in "st")
    target.sql("update t set a = repeat('y', 50) where id = 19")
    monkeypatch.setattr(mysql_session, "RANGE_BYTES", 30)
    if trusts_the_server:
        monkeypatch.setattr(MySqlDigests, "was_cut", None)
    assert tieout.compare(source.url, "t", target.url, "t").ties_out == trusts_the_server


@pytest.mark.parametrize("engine", ["mysql", "mysql_second"])
def test_a_value_past_the_packet_limit_is_not_taken_for_null(database, settled, engine):
    rows = [(key, b"x") for key in range(40)]
    source, target = (insert(database(engine, "create table t(id int primary key, a longblob)"), "t", rows) for _ in "st")  # fmt: skip
    ((usual,),) = source.rows("select @@global.max_allowed_packet")
    for side, letter in ((source, "a"), (target, "b")):  # it fits a packet, but not in hex
        side.sql(f"update t set a = repeat('{letter}', 700000) where id = 19")
    source.sql("set global max_allowed_packet = 1048576")
    try:
        assert tieout.compare(source.url, "t", target.url, "t").rows.changed == 1
    finally:
        source.sql(f"set global max_allowed_packet = {usual}")


KEYS = {
    "text": ("varchar(20)", "varchar(20)", lambda chance: "".join(chance.choices("aAbB_1 é", k=5)).strip()),
    "mostly_digits": ("varchar(20)", "varchar(20)", lambda chance: f"{chance.randrange(999):03}{chance.choice('aaaaB')}"),
    "two_cases": ("varchar(20)", "varchar(20)", lambda chance: f"{chance.choice('aBcD')}{chance.randrange(999):03}"),
    "uuid": ("uuid", "char(36)", lambda chance: str(uuid.UUID(int=chance.getrandbits(128)))),
    "day": ("date", "date", lambda chance: f"{chance.randrange(1000, 3000)}-01-10"),
}  # fmt: skip


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("engines", PAIRINGS[:2], ids="-".join)
def test_keys_that_sort_differently_hide_no_row_and_count_none_twice(database, monkeypatch, settled, engines, kind):
    chance, (*types, make) = random.Random(kind), KEYS[kind]
    keys = list({key.lower().replace("é", "e"): key for key in (make(chance) for _ in range(150))}.values())
    source, target = sides = list(map(database, engines))
    for side in sides:
        side.sql(f"create table t(k {types[side.engine != 'postgres']}, part int, n int, primary key (k, part))")
        insert(side, "t", [(key, part, len(key)) for key in keys for part in range(1 + len(keys) % 2)])
    assert held_to_the_stream(monkeypatch, source, target).ties_out
    assert kind in ("text", "two_cases") or settled.pop() > len(keys) // 2
    target.sql(f"update t set n = 0 where part = 0 and k = '{chance.choice(keys)}'")
    assert held_to_the_stream(monkeypatch, source, target).rows.changed == 1


def test_filters_renames_and_a_missing_tail_read_as_they_do_streamed(database, monkeypatch, settled):
    script = "create table t(id int primary key, n int); insert into t select n, n % 2 from generate_series(1, {}) n"
    source, target = database("postgres", script.format(200)), database("postgres", script.format(150))
    record = held_to_the_stream(monkeypatch, source, target, where="n = 1")
    assert (record.rows.missing, record.causes[0].kind) == (25, "missing_tail")
    assert settled.pop() > 65


def test_the_sieve_gives_up_early_where_every_row_differs_and_tries_again_later(database, monkeypatch, settled):
    script = "create table t as select n id, {} n from generate_series(1, 3000) n; alter table t add primary key (id)"
    source, target = database("postgres", script.format("0")), database("postgres", script.format("(n <= 1000)::int"))
    hashed, digests = [], sieve._End.digests

    def noted(end, ranges):
        hashed.extend(int(one.high) - int(one.low) for one in ranges if end.side == "source" and int(one.high) < 1000)
        return digests(end, ranges)

    monkeypatch.setattr(sieve._End, "digests", noted)
    assert held_to_the_stream(monkeypatch, source, target).rows.changed == 1000
    assert sum(hashed) < 100
    assert settled.pop() > 0


def test_an_instant_against_a_wall_clock_is_streamed(database, settled):
    script = "create table t(id int primary key, at {}); insert into t select generate_series(1, 40)"
    source, target = (database("postgres", script.format(kind)) for kind in ("timestamptz", "timestamp"))
    assert tieout.compare(source.url, "t", target.url, "t").ties_out
    assert not settled


@pytest.mark.parametrize("engine", ["postgres", "postgres_second"])
def test_staging_is_read_back_by_digests_unless_it_differs_from_what_was_sent(database, monkeypatch, engine):
    chance, target, streamed = random.Random(engine), database(engine), []
    rows = {key: random_row(chance) | {"once": 0.5} for key in range(400)}
    source, read_side = filled(database("mysql"), rows), read_back.read_side
    monkeypatch.setattr(read_back, "FEWEST_ROWS", 1)
    monkeypatch.setattr(read_back, "read_side", lambda *given: streamed.append(read_side(*given)))
    monkeypatch.setattr("tieout.engines.sql.range_digests._MOST_ROWS", 150)
    monkeypatch.setattr("tieout.engines.batches.BATCH_ROWS", 100)
    proved = tieout.copy(source.url, "t", target.url, "t")
    assert proved.published and not streamed
    assert tieout.undo(target.url, "t").undoes  # so the checksum on record is that of the stored rows
    with planted("update {} set id = id where id = 200"):  # moves the row
        assert tieout.copy(source.url, "t", target.url, "moved").checks == proved.checks and streamed.pop() is None
    for fault in (
        "delete from {} where id = 399",
        "insert into {0} select * from {0} where id = 399",
        "alter table {} alter a type text using case id when 200 then concat(a, ' ') else a end",
        "alter table {} alter at type timestamp(0)",
    ):
        with planted(fault):
            assert not tieout.copy(source.url, "t", target.url, "t").published, fault


def test_a_row_of_many_columns_has_one_digest_in_both_servers(database, monkeypatch, settled):
    columns = ", ".join(f"c{place} {'text' if place % 2 else 'int'}" for place in range(130))
    rows = [(key, *(None if place == key else str(place) for place in range(130))) for key in range(0, 200, 4)]
    source, target = (insert(database(name, f"create table t(id int primary key, {columns})"), "t", rows) for name in PAIRINGS[0])  # fmt: skip
    target.sql("update t set c129 = '' where id = 100")
    assert held_to_the_stream(monkeypatch, source, target).rows.changed == 1
    assert settled.pop() > 38


def test_a_limit_on_rows_per_second_holds_for_rows_that_are_only_hashed(database, settled):
    source = database("postgres", "create table t(id int primary key); insert into t select generate_series(1, 300)")
    target = database("postgres", "create table t(id int primary key); insert into t select generate_series(1, 300)")
    record = tieout.compare(source.url, "t", target.url, "t", limits={"rows_per_second": 200})
    assert settled.pop() > 290 and record.seconds["stage"] > 1.45
