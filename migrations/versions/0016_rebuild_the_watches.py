"""Drop the states of the series' change tests, which the worker rebuilds from the values, and keep their results."""

from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.execute("DELETE FROM series_snapshots")
