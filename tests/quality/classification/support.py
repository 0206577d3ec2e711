"""Gives the shop classified columns, and roles."""

import hmac
import json

from tests.harness import day

RECEIPTS, TAKINGS, BRANCHES, VISITS = (
    f"contracts/{name}.odcs.yaml" for name in ("receipts", "takings", "branches", "visits")
)
KEY = "a key that is long enough"
# No pattern would find them: only their class keeps them out.
BUYERS = ("Zed Quill", 'Yan "Q" O\'Quirk', "Xia Quell")
_VISITS = """
apiVersion: v3.2.0
kind: DataContract
id: visits
version: 1.0.0
team: {name: finance}
schema:
  - name: visits
    customProperties:
      - {property: inputWindow, value: {before: 0, after: 0}}
    properties:
      - {name: receipt, logicalType: string, primaryKey: true}
      - {name: day, logicalType: date, partitioned: true}
      - {name: branch, logicalType: string}
      - {name: guest, logicalType: string}
      - {name: age, logicalType: integer}
      - {name: remark, logicalType: string}
"""


def classify(shop, contract, column, level):
    shop.edit(contract, f"{{name: {column},", f"{{name: {column}, classification: {level},")


def levels(classes, table):
    return {name: each.level for name, each in classes.tables[table].items()}


def add_visits(shop):
    """Receipts name their buyer, who reaches the product `visits` under another name and with no class of its own."""
    shop.append(RECEIPTS, "      - {name: buyer, logicalType: string, classification: PII}\n")
    shop.append(RECEIPTS, "      - {name: years, logicalType: integer, classification: sensitive}\n")
    shop.append(RECEIPTS, "      - {name: note, logicalType: string}\n")
    shop.write(VISITS, _VISITS.lstrip())
    shop.write("dbt_project/models/named.sql", "select *, trim(buyer) as town from {{ ref('paid_receipts') }}")
    shop.write(
        "dbt_project/models/visits.sql",
        "select receipt, day, branch, town as guest, years as age, note as remark from {{ ref('named') }}",
    )


def land(shop, number, buyers=BUYERS, *, state="paid", years=7341, note="fine", amount=10):
    """The first buyer is at branch 01, and the others are at 02."""
    rows = [
        f"R{number}-{n},0{min(n, 2)},{state},{amount},{_cell(buyer)},{years},{_cell(note)}\n"
        for n, buyer in enumerate(buyers, 1)
    ]
    shop.write(f"landing/receipts/{day(number)}.csv", "receipt,branch,state,amount,buyer,years,note\n" + "".join(rows))


def _cell(text):
    return '"' + text.replace('"', '""') + '"'


def set_access(shop, **access):
    shop.write("tidegate.yaml", shop.read("tidegate.yaml").partition("access:")[0] + f"access: {json.dumps(access)}\n")


def hashed(value):
    return hmac.new(KEY.encode(), str(value).encode(), "sha256").hexdigest()[:32]


def leaks(*texts):
    """Return the classified values that some output holds."""
    return [secret for secret in ("Quill", "Quirk", "Quell", "7341,", "7341 ", '7341"') if secret in " ".join(texts)]
