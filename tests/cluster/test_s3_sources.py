"""dbt sources on S3, which are read as the dbt profile says and with nothing from the environment."""

import pytest

from tests.harness import at
from tests.operations.adoption.sourced import Sourced

pytestmark = pytest.mark.cluster

KEY, SECRET = "AKIAOFTHEPROFILE", "hush-hush-hush"


def test_init_drafts_from_s3_and_keeps_no_key(tmp_path, monkeypatch, bucket):
    monkeypatch.setenv("LAKE_LOGIN", SECRET)
    bucket.put("sales/day=2026-05-01/a.csv", "id,amount\n1,10\n")
    bucket.put("sales/day=2026-05-02/a.csv", "id,amount\n2,20\n")
    bucket.put("towns.txt", "made by hand\ntown|size\nEly|2\n")
    locations = {
        "sales": bucket.url("sales/*/*.csv"),
        "towns": f"read_csv('{bucket.url('towns.txt')}', skip = 1)",
        "signed": bucket.url("towns.csv?s3_secret_access_key={{ env_var('DBT_TOWNS') }}"),
        "lost": f"s3://{bucket.name}-not/a.csv",
    }
    monkeypatch.setenv("DBT_TOWNS", "x")
    server = {"type": "s3", "endpoint": bucket.server.endpoint.removeprefix("http://"), "use_ssl": False}
    own = Sourced.of(
        tmp_path,
        {"tables": [{"name": name, "meta": {"external_location": at}} for name, at in locations.items()]},
        extensions=["httpfs"],
        secrets=[
            server | {"key_id": "AKIAFOROTHERBUCKETS", "secret": "other"},
            server | {"key_id": KEY, "secret": "{{ env_var('LAKE_LOGIN') }}", "scope": f"s3://{bucket.name}"},
        ],
    )
    bucket.server.signers.clear()
    with at("03 06:00"):
        told = own.json("init")
        assert (told["feeds"], told["problems"]) == (["sales", "towns"], [])
        assert "holds a credential" in told["left_out"]["source:raw.signed+"]
        assert "bucket does not exist" in told["left_out"]["source:raw.lost+"]
        assert f"{bucket.url('sales')}/day={{partition}}*/*.csv" in own.read("contracts/sales.odcs.yaml")
        assert not own.take_in().errors
    assert bucket.server.signers == {KEY}
    assert own.accepted("sales", "day::varchar, amount") == [("2026-05-01", 10), ("2026-05-02", 20)]
    assert own.accepted("towns", "town") == [("Ely",)]

    bucket.put("sales/day=2026-05-03/a.csv", "id,amount\n3,many\n")
    bucket.put("towns.txt", "made by hand\ntown|size\nRye|1\n")
    with at("04 06:00"):
        assert {b.feed: b.state for b in own.take_in().taken.values()} == {"sales": "quarantined", "towns": "accepted"}
    assert (own.holding(SECRET), own.holding(KEY)) == ([], ["profiles.yml"])
