"""A build that is cut into ranges, against the same in one."""

from tests.conftest import copy_of
from tests.harness import at, refused
from tidegate.pipeline.build import builder, sizing
from tidegate.storage.records import releases


def loaded(shop, monkeypatch):
    builds, attempt = [], builder.attempt

    def noted(context, projected, targets):
        builds.append({name: [int(key[-2:]) for key in keys] for name, keys in targets.items()})
        return attempt(context, projected, targets)

    with at("08 06:00"), monkeypatch.context() as patch:
        patch.setattr(builder, "attempt", noted)
        report = shop.run()
    with shop.context().ledger.read() as tx:
        held = {
            (name, key): (entry.version.digest, entry.version.inputs)
            for name, own in releases.published(tx).items()
            for key, entry in own.items()
        }
    return builds, (held, refused(report), len(shop.releases()))


def test_ranges_give_one_release_with_the_rows_of_one_build(empty_shop, tmp_path, monkeypatch):
    for number in range(1, 7):
        empty_shop.land(number, *[-9 if number == 6 else number] * 50)
    other = copy_of(empty_shop.root, tmp_path / "in ranges")
    builds, whole = loaded(empty_shop, monkeypatch)
    assert builds[0]["takings"] == [1, 2, 3, 4, 5, 6]
    # Three days of 50 rows and five columns, and the branches.
    monkeypatch.setattr(sizing, "_MOST_CELLS", 800)
    builds, in_ranges = loaded(other, monkeypatch)
    assert builds[:2] == [{"takings": [1, 2, 3]}, {"takings": [4, 5, 6]}]
    assert in_ranges == whole
    assert (len(whole[0]), whole[1].keys(), whole[2]) == (10, {("takings", 6), ("two_day_takings", 6)}, 1)


def test_partitions_that_all_read_everything_are_built_once(empty_shop, monkeypatch):
    empty_shop.edit("contracts/takings.odcs.yaml", "inputWindow, value: {before: 0, after: 0}", "tier, value: 3")
    for number in range(1, 4):
        empty_shop.land(number, 10)
    monkeypatch.setattr(sizing, "_MOST_CELLS", 1)
    builds, _ = loaded(empty_shop, monkeypatch)
    assert [each["takings"] for each in builds if "takings" in each] == [[1, 2, 3]]
