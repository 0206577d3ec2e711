"""Files that somebody still has open."""

import sys

import pytest

from tests.harness import day
from tidegate import open_files
from tidegate.errors import TidegateError
from tidegate.operations.runs import pipeline_run, requests

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")


def work(shop):
    context = shop.context()
    return pipeline_run.find_work(context, requests.everything(context.project), thorough=False)


def test_a_file_is_left_while_another_process_writes_it(shop):
    path = shop.land(4, 40)
    code = f"file = open({str(path)!r}, 'a'); print(flush=True); input(); file.write('late,01,paid,2\\n'); file.close()"
    with shop.start(code=code, stdin=-1) as writer:
        writer.stdout.readline()
        ran, sensed = shop.cli("run"), work(shop)
        writer.communicate("\n")
    assert (ran.status, 4 in shop.totals(), sensed.partition_ids) == (0, False, [])
    assert f"{day(4)}.csv is still open for writing, and was left" in ran.out
    assert sensed.notes[0] in ran.out
    with path.open():
        shop.run()
    assert shop.totals()[4] == 42


def test_a_file_waits_for_the_writer_of_its_control_file(empty_shop, intake):
    control = "{reconcile: {file: 'landing/totals/{partition}.csv'}}"
    rule = f"{{id: totals, type: custom, engine: tidegate, implementation: {control}}}"
    empty_shop.append("contracts/receipts.odcs.yaml", f"    quality: [{rule}]\n")
    empty_shop.land(1, 10)
    assert intake(empty_shop) == ["01 quarantined"]
    empty_shop.land(2, 10)
    # Each may be the start of a longer number.
    first, second = (empty_shop.write(f"landing/totals/{day(number)}.csv", "rows\n1") for number in (1, 2))
    with first.open("a"), second.open("a"):
        assert (intake(empty_shop), "its control file" in intake.notes[0]) == (["01 quarantined"], True)
    assert intake(empty_shop) == ["01 accepted", "02 accepted"]


def test_nothing_is_built_while_a_seed_is_written(shop):
    shop.land(4, 40)
    with shop.write("dbt_project/seeds/rates.csv", "rate\n1\n").open("a") as seed:
        assert work(shop).partition_ids == []
        context = shop.context()
        with pytest.raises(TidegateError, match=r"seeds/rates\.csv is still being written"):
            shop.run()
        seed.write("2\n")
    # It is closed by now, but this run has loaded half of it.
    with pytest.raises(TidegateError, match="still being written"):
        pipeline_run.carry_out(context, requests.everything(context.project))
    assert (4 in shop.totals(), ("takings", day(4)) in work(shop).partition_ids) == (False, True)


def test_a_network_file_systems_refusal_says_nothing_of_writers(tmp_path, monkeypatch):
    with (tmp_path / "file").open("w"):
        assert open_files.has_writer(tmp_path / "file")
        monkeypatch.setattr(open_files, "_system_of", lambda device: "nfs4")
        assert not open_files.has_writer(tmp_path / "file")
