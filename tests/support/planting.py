"""Faults in staging, planted by SQL: as it is loaded, or after it has been checked."""

from contextlib import contextmanager

from tieout.engines.sql.session import TableName
from tieout.engines.sql.target import SqlTarget

ORDERS = """create table t(id int primary key, amount decimal(9,2), placed date, note varchar(20));
insert into t values (1, 10.50, '2024-05-01', 'a'), (2, 20.25, '2024-05-02', 'b'), (3, 0, '2024-05-02', 'c'),
  (4, 5.00, '2024-05-03', null)"""
OLD_ORDERS = """create table t(id int, amount decimal(9,2), placed date, note varchar(20));
insert into t values (9, 1.00, '2020-01-01', 'old')"""
# Each fault, and the check that is its own.
FAULTS = {
    "lost_row": ("delete from {} where id = 3", ("row_count", None)),
    "doubled_row": ("insert into {0} select * from {0} where id = 3", ("duplicates", None)),
    "null": ("update {} set note = null where id = 2", ("null_rate", "note")),
    "shifted_date": ("update {} set placed = '2024-05-04' where id = 4", ("date_range", "placed")),
    "one_cent": ("update {} set amount = amount + 0.01 where id = 2", ("amount_total", "amount")),
}


@contextmanager
def planted(statement, engine=None):
    """Runs `statement` on each staging table, or on those of one engine, right after it is loaded."""
    load = SqlTarget.load

    def faulty(self, staging, batches):
        part = load(self, staging, batches)
        if engine in (None, self.session.engine):
            self.session.execute(statement.format(self.session.qualified(TableName(self.schema, part.name))))
        return part

    SqlTarget.load = faulty
    try:
        yield
    finally:
        SqlTarget.load = load
