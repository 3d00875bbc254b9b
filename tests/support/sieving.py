"""Small tables that the sieve treats as large ones, and a note of what it settled."""

from tieout.steps import sieve


def in_small_ranges(monkeypatch):
    """Gives a list that gets the rows which each sieve settles."""
    settled, walk = [], sieve._Walk.to_the_end
    monkeypatch.setattr(sieve, "NARROW_ROWS", 3)
    monkeypatch.setattr(sieve, "NARROW_PER_WIDE", 3)

    def noted(self):
        settled.append((found := walk(self)).rows)
        return found

    monkeypatch.setattr(sieve._Walk, "to_the_end", noted)
    return settled


def insert(database, table, rows):
    with database.connect() as connection, connection.cursor() as cursor:
        row = f"({', '.join(['%s'] * len(rows[0]))})"
        cursor.execute(f"insert into {table} values {', '.join([row] * len(rows))}", [c for one in rows for c in one])
    return database
