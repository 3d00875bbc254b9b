"""The rows that each run covered, and its suites. Both stay NULL for earlier runs, whose records have them."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # MySQL commits each statement, so an upgrade that was killed may have added one already.
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns("tieout_runs")}
    for name in ("extent", "suites"):
        if name not in present:
            op.add_column("tieout_runs", sa.Column(name, sa.Text))
