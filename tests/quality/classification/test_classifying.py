import pytest

from tests.quality.classification.support import BRANCHES, RECEIPTS, TAKINGS, classify, levels
from tidegate.pipeline.labels.snapshots import read_snapshot
from tidegate.project.data_classes import level_of
from tidegate.quality.classification.classes import classes_of
from tidegate.quality.classification.flows import flow_of
from tidegate.quality.classification.samples import sample
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.lineage.steps import Build, ModelStep, SourceStep


def test_a_class_follows_values_and_not_joins_as_soon_as_a_contract_states_it(shop):
    classify(shop, RECEIPTS, "amount", "Confidential")
    classify(shop, BRANCHES, "branch", "PII")
    classes = classes_of(shop.context())
    assert levels(classes, "takings") == {"day": "internal", "town": "internal", "total": "confidential"}
    assert levels(classes, "two_day_takings") == {"day": "internal", "total": "confidential"}
    assert classes.tables["two_day_takings"]["total"].origins == {"receipts.amount": "confidential"}


def test_the_unmarked_source_of_a_classified_column_is_masked_too(shop):
    classify(shop, TAKINGS, "town", "pii")
    context = shop.context()
    assert levels(classes_of(context), "branches")["town"] == "internal"
    assert [masker_for(context, "branches").value(name, "Ely") for name in ("branch", "town")] == ["Ely", "***"]


def test_where_lineage_is_unknown_every_column_inherits():
    source = SourceStep("people", "main", "people", ("id", "email"))
    step = ModelStep("wide", "wide.py", "", "main", "wide", (("a", "text"),), (source,), unknown="it is a Python model")
    assert flow_of(Build((step,))).columns == {"a": [("people", "email"), ("people", "id")]}


@pytest.mark.parametrize(
    ("word", "level"),
    [(" Public", "public"), ("personal data", "pii"), ("Sensitive PII", "sensitive"), ("not public", "confidential")],
)
def test_a_companys_own_word_is_guarded_unless_it_is_known_to_be_open(word, level):
    assert level_of(word) == level


def test_a_sample_masks_what_is_classified_even_for_a_role_that_is_cleared(shop):
    classify(shop, RECEIPTS, "amount", "confidential")
    role = "{clearance: sensitive, tables: {takings: {rows: total = 20, masks: {town: redact}}}}"
    shop.append("tidegate.yaml", f"access: {{roles: {{audit: {role}}}}}\n")
    context = shop.context()
    classes, snapshot = classes_of(context), read_snapshot(context)
    rows = snapshot.rows(context.store, "takings")
    assert sample(context, classes, "takings", rows, limit=1).rows == [("2026-05-01", "Ely", "***")]
    assert sample(context, classes, "takings", rows, "audit").rows == [("2026-05-02", "***", "***")]
    assert sample(context, classes, "two_day_takings", snapshot.rows(context.store, "two_day_takings"), "audit") is None
