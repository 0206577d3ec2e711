"""A breaking change reaches readers only with a version and an approval, whole, and with notice."""

from dataclasses import replace

from tests.harness import custom, day, refused, released
from tidegate.alerts.notices import find_notices
from tidegate.pipeline.gate.breaking_changes import as_published, refusal
from tidegate.storage.ledger.schema.alerts import notices
from tidegate.storage.records.published_contracts import PublishedContract
from tidegate.storage.records.state import LedgerState

CONTRACT, COPY = "contracts/takings.odcs.yaml", "exports/takings.csv"


def rename_town(shop):
    shop.edit("dbt_project/models/takings.sql", "day, town,", "day, town as place,")
    shop.edit(CONTRACT, "name: town", "name: place")


def told(shop):
    context = shop.context()
    with context.ledger.read() as tx:
        found = find_notices(tx, notices.c.key.startswith("contract/"))
    assert all(each.sent_at for each in found)
    return [(each.team, each.read_message(context.store).title) for each in found]


def test_readers_keep_the_old_columns_until_the_change_is_released_whole(shop):
    before = shop.read(COPY)
    shop.append("tidegate.yaml", "versioned_changes: true\n")
    shop.append(CONTRACT, custom(needsApproval="true"))
    rename_town(shop)
    assert refused(shop.run())["takings", 1] == ["contract"]
    assert "no major version above 1.0.0" in shop.cli("status").out
    assert shop.cli("waive", "takings", "contract", "--from", day(1), "--to", day(3), "--reason", "hurry").status == 2

    shop.edit(CONTRACT, "1.0.0", "2.0.0")
    assert refused(shop.run())["takings", 1] == ["contract"]
    shop.cli("contract", "approve", "takings", "2.0.0", "--reason", "agreed")
    assert refused(shop.run(day(1), day(1)))["takings", 1] == ["together"]
    assert (shop.read(COPY), shop.rows("select distinct town from takings"), told(shop)) == (before, [("Ely",)], [])

    shop.cli("hold", "ledger_sheet", "--reason", "month end")
    assert {("takings", number) for number in (1, 2, 3)} <= released(shop.run())
    assert shop.read(COPY) == before
    shop.cli("resume", "ledger_sheet", "--reason", "closed")
    assert shop.read(COPY) == before.replace("town", "place")
    assert shop.cli("rollback", "takings", "--reason", "too soon").status == 0
    assert shop.read(COPY) == before
    assert shop.rows("select distinct town from takings", "--release", 3) == [("Ely",)]
    assert told(shop) == [
        ("finance", "takings has a breaking change from version 1.0.0 to 2.0.0"),
        ("finance", "takings has a breaking change from version 2.0.0 to 1.0.0"),
    ]


def test_without_the_setting_owners_are_still_told_once(shop):
    rename_town(shop)
    assert not shop.run().data_said_no
    assert told(shop) == [("finance", "takings has a breaking change")]
    shop.backfill("takings", outdated=True)
    assert len(told(shop)) == 1


def test_an_approval_is_not_spared_by_removing_the_demand_and_a_copy_keeps_its_columns(shop):
    project = shop.context().project
    product, copy = project.products["takings"], project.copies["ledger_sheet"]
    old = replace(product.table, needs_approval=True)
    columns = (*old.columns[:2], replace(old.columns[2], name="net"))
    new = replace(product.table, columns=columns, digest="other", versioned=True, contract_version="2.0.0")
    contracts = {
        "takings": PublishedContract(old, replace(project, copies={copy.name: replace(copy, columns=("total",))}))
    }
    assert "has not approved version 2.0.0" in refusal(new, LedgerState(contracts=contracts))
    assert refusal(new, LedgerState(contracts=contracts, approvals=frozenset({("takings", "2.0.0")}))) is None
    today = replace(
        project, products={"takings": replace(product, table=new)}, copies={copy.name: replace(copy, columns=("net",))}
    )
    assert as_published(today, contracts).copies[copy.name].columns == ("total",)
