"""Let a baseline name the series that it re-zeroes. One that a person has declared keeps those that it did."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

baselines = sa.table(
    "baselines", sa.column("structure_id"), sa.column("actor"), sa.column("reason"), sa.column("rezeroed", sa.JSON())
)


def upgrade() -> None:
    op.add_column("baselines", sa.Column("rezeroed", sa.JSON(none_as_null=True), nullable=False, server_default="[]"))
    connection, watched = op.get_bind(), dict[int, list[str]]()
    for structure_id, name in connection.execute(
        sa.text("SELECT structure_id, name FROM series_watches ORDER BY name")
    ):
        watched.setdefault(structure_id, []).append(name)
    declared = baselines.update().where(
        baselines.c.actor != "service", baselines.c.reason.not_in(("first", "revision"))
    )
    for structure_id, names in watched.items():
        connection.execute(declared.where(baselines.c.structure_id == structure_id).values(rezeroed=names))
