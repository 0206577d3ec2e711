"""The statistics that drift rules follow."""

from tidegate import sql
from tidegate.engines.session import SqlSession

# A value that is left out has a share below one in this many, which no useful tolerance can notice.
_MOST_VALUES = 10_000

# Shares by value. Any other statistic is one number, under the key "". Empty if there was nothing to measure.
Measure = dict[str, float]


def measure(session: SqlSession, rows: str, statistic: str, column: str | None) -> Measure:
    value, dialect = sql.name(column or ""), session.dialect
    if statistic == "shares":
        counted = (
            f"select {dialect.as_text(value)} as v, count(*) as n from {rows} where {value} is not null group by 1"
        )
        total = f"select count({value}) from {rows}"
        return dict(session.rows(f"select v, n / ({total}) from ({counted}) order by n desc, v limit {_MOST_VALUES}"))
    empty = f"case when {value} is null then 1 else 0 end"
    formula = {"rows": "count(*)", "nulls": dialect.mean(empty), "mean": dialect.mean(value)}
    found = session.value(f"select {formula[statistic]} from {rows}")
    return {} if found is None else {"": float(found)}
