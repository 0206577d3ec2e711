from datetime import UTC, datetime

import pytest

from tests.conftest import copy_of
from tidegate import clock

READERS = """
  - name: board_pack
    type: dashboard
    owner: {name: strategy}
    depends_on: [ref('two_day_takings')]
  - name: own_sheet
    type: application
    owner: {name: audit}
    depends_on: [ref('takings')]
    config: {meta: {tidegate: {copy: sheets/own.csv, managed: false}}}
"""


@pytest.fixture(scope="session")
def restated_shop(parsed_shop, tmp_path_factory):
    shop = copy_of(parsed_shop, tmp_path_factory.mktemp("restated"))
    shop.append("dbt_project/models/schema.yml", READERS)
    shop.write(
        "dbt_project/models/till_receipts.sql",
        "{{ config(materialized='ephemeral') }} from {{ source('tills', 'receipts') }}",
    )
    shop.write("dbt_project/seeds/states.csv", "state,counts\npaid,true\nopen,false\n")
    shop.write(
        "dbt_project/models/paid_receipts.sql",
        "select r.* from {{ ref('till_receipts') }} r join {{ ref('states') }} using (state) where counts",
    )
    header = "receipt,branch,state,amount\n"
    shop.land(1, 10, 5)
    shop.write("landing/receipts/2026-05-02.csv", header + "A,01,paid,2000\nB,01,paid,7\nC,01,paid,1\nD,02,paid,4\n")
    shop.land(4, 40)
    shop.land(3, 30)
    with clock.fixed_at(datetime(2026, 5, 5, 6, tzinfo=UTC)):
        assert not shop.run().data_said_no
    shop.write("landing/receipts/2026-05-02.csv", header + "A,01,paid,20\nB,01,open,7\nC,01,paid,1\nD,02,open,4\n")
    with clock.fixed_at(datetime(2026, 5, 7, 6, tzinfo=UTC)):
        assert not shop.run().data_said_no
    return shop.root


@pytest.fixture
def restated(restated_shop, tmp_path):
    """Batch 3, of 2 May, was wrong. It was published on 5 May at 06:00, and corrected by batch 6 two days later."""
    return copy_of(restated_shop, tmp_path)
