import csv

import pytest

from tests.governance.support import MEMBERS

LAKE = "copy: exports/visits.parquet"
CONSENT = "copy: exports/news.csv, consent: {table: permissions, key: member, purpose: news}"


@pytest.mark.long
def test_a_copy_gets_only_those_who_agree_and_loses_them_even_on_hold(club):
    def members():
        return sorted({row["member"] for row in csv.DictReader(club.read("exports/news.csv").splitlines())})

    club.edit("dbt_project/models/schema.yml", LAKE, CONSENT)
    club.run()
    assert members() == ["M00001", "M00003"]
    club.cli("hold", "lake", "--reason", "a check")
    club.write("landing/members.csv", MEMBERS.replace("1990-02-03,Ely,true", "1990-02-03,Ely,"))
    club.run()
    assert members() == ["M00003"]
    assert "exports/news.csv holds the 1 row of" in club.cli("verify", "member_visits").out
    assert club.rows("select count(distinct member) from member_visits") == [(3,)]

    club.edit("dbt_project/models/schema.yml", "table: permissions", "table: permission")
    assert (
        "The consent table permission is no product, so no gate audits it. Did you mean permissions?"
        in club.cli("validate").err
    )
