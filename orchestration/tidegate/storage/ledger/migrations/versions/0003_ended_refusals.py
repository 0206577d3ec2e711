"""A row without objections ends a partition's refusal. In format 0002, a later version that had passed implied that."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute(
        """
        insert into refusals (version_id, objections, run, at)
        select refusal.version_id, '[]', refusal.run, refusal.at
        from refusals as refusal join versions as refused on refused.id = refusal.version_id
        where refusal.id in (
            select max(refusals.id) from refusals join versions on versions.id = refusals.version_id
            group by versions.product, versions.partition
        )
        and exists (
            select 1 from versions as later
            where later.product = refused.product and later.partition = refused.partition
            and later.id >= refused.id and later.passed_at is not null
        )
        order by refusal.id
        """
    )
