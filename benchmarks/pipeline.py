"""`run` and `backfill`, against the same dbt project without a guard."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Bench, Row, Timing, agree, in_turns, once
from benchmarks.models import grow
from benchmarks.shops import Guarded, Unguarded

_DAYS = 90
_WIRING = "the usual wiring"


def with_history(bench: Bench, *, models: int = 0) -> Guarded:
    """It is kept, and so has a few more days at each measurement."""

    def publish(root: Path) -> None:
        shop = Guarded(bench, root).create(_DAYS)
        if models:
            grow(root, models, contracts=20)
        shop.tidegate("run")

    return Guarded(bench, once(bench.folder / f"shop-{_DAYS}{f'-{models}' if models else ''}", publish))


def _unguarded(shop: Guarded, name: str = "unguarded") -> Unguarded:
    return Unguarded(shop.bench, shop.bench.folder / name).create(shop.root)


def backfill(bench: Bench) -> Iterator[Row]:
    """The first load runs once, in the place of the history that other groups go on from."""
    shop = Guarded(bench, bench.folder / f"shop-{_DAYS}").create(_DAYS)
    first, plain = shop.backfill(), _unguarded(shop).reading(range(_DAYS))
    once(shop.root, lambda _: None)
    theirs = in_turns(bench.repeats, {"dbt": plain.dbt_build})["dbt"]
    agree("the revenue", tidegate=shop.revenue(), dbt=plain.revenue())
    yield Row(f"`backfill` of {_DAYS} days, none taken in yet", first, "`dbt build`", theirs, 2.5)
    yield Row(f"`backfill` of {_DAYS} days that are published", shop.backfill(), "`dbt build`", theirs, 1.5)


def _new_days(shop: Guarded, work: str, most_ratio: float) -> Iterator[Row]:
    whole, newest = _unguarded(shop), _unguarded(shop, "unguarded-day")

    def only_the_new_day() -> Timing:
        return newest.reading(range(shop.days - 1, shop.days)).usual_wiring()

    took = in_turns(shop.bench.repeats, {"own": shop.run_a_new_day, "day": only_the_new_day})
    agree("the new day's revenue", tidegate=shop.revenue(shop.days - 1), dbt=newest.revenue())
    yield Row(work, took["own"], f"{_WIRING}, on that day alone", took["day"], most_ratio)
    rebuilt = whole.reading(range(shop.days)).usual_wiring()
    agree("the revenue", tidegate=shop.revenue(), dbt=whole.revenue())
    yield Row(work, took["own"], f"{_WIRING}, on all days", rebuilt, most_ratio)


def run(bench: Bench) -> Iterator[Row]:
    shop = with_history(bench)
    yield from _new_days(shop, f"`run` of a new day, on {_DAYS} days", 0.5)
    plain = _unguarded(shop).reading(range(1))
    took = in_turns(bench.repeats, {"own": lambda: shop.tidegate("run"), "dbt": plain.dbt_build})
    agree("what was released", tidegate=took["own"].json["release"], expected=None)
    yield Row("`run` with nothing new", took["own"], "`dbt build` of one day", took["dbt"], 0.5)


def long_history(bench: Bench) -> Iterator[Row]:
    short, long = (Guarded(bench, bench.folder / f"shop-{days}").create(days) for days in (_DAYS, 10 * _DAYS))
    few, many = short.tidegate("run"), long.tidegate("run")
    once(short.root, lambda _: None)
    yield Row(f"First load of {10 * _DAYS} days", many, f"{_DAYS} days", few, 10, 2000)
    took = in_turns(bench.repeats, {"short": short.run_a_new_day, "long": long.run_a_new_day})
    plain = _unguarded(long).reading(range(long.days - 1, long.days))
    plain.dbt_build()
    agree("the new day's revenue", tidegate=long.revenue(long.days - 1), dbt=plain.revenue())
    yield Row(f"`run` of a new day, on {10 * _DAYS} days", took["long"], f"on {_DAYS} days", took["short"], 1.2)


def many_models(bench: Bench) -> Iterator[Row]:
    yield from _new_days(with_history(bench, models=150), f"`run` of a new day, 150 models, on {_DAYS} days", 1.0)
