from tests.policy.support import BRANCHES, RECEIPTS, classify, levels
from tidegate.policy.classifying import classes_of
from tidegate.policy.samples import sample
from tidegate.publishing.reading import read_edition


def test_a_class_follows_values_and_not_joins_as_soon_as_a_contract_states_it(shop):
    classify(shop, RECEIPTS, "amount", "Confidential")
    classify(shop, BRANCHES, "branch", "PII")
    classes = classes_of(shop.context())
    assert levels(classes, "takings") == {"day": "internal", "town": "internal", "total": "confidential"}
    assert levels(classes, "two_day_takings") == {"day": "internal", "total": "confidential"}
    assert classes.tables["two_day_takings"]["total"].origins == {"receipts.amount": "confidential"}


def test_a_sample_masks_what_is_classified_even_for_a_role_that_is_cleared(shop):
    classify(shop, RECEIPTS, "amount", "confidential")
    role = "{clearance: sensitive, tables: {takings: {rows: total = 20, masks: {town: redact}}}}"
    shop.append("tidegate.yaml", f"access: {{roles: {{audit: {role}}}}}\n")
    context = shop.context()
    classes, edition = classes_of(context), read_edition(context)
    rows = edition.rows(context.store, "takings")
    assert sample(context, classes, "takings", rows, limit=1).rows == [("2026-05-01", "Ely", "***")]
    assert sample(context, classes, "takings", rows, "audit").rows == [("2026-05-02", "***", "***")]
    assert sample(context, classes, "two_day_takings", edition.rows(context.store, "two_day_takings"), "audit") is None
