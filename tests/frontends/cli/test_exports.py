from tests.harness import day, tidegate


def test_a_spreadsheet_would_run_nothing_in_exported_failing_rows(empty_shop):
    empty_shop.land(1, -5, state="=1+1")
    empty_shop.run()
    [batch] = empty_shop.json("quarantine", "list")
    empty_shop.cli("quarantine", "show", batch["id"], "--export", empty_shop.root / "rows.csv")
    assert f"{day(1)},01,'=1+1,-5.00" in empty_shop.read("rows.csv")


def test_nor_in_exported_differences(tmp_path):
    (tmp_path / "left.csv").write_text("id,v\n1,-5\n")
    (tmp_path / "right.csv").write_text("id,v\n1,@SUM(A1)\n")
    tidegate("diff", tmp_path / "left.csv", tmp_path / "right.csv", "--key", "id", "--export", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "changed,1,v,-5,'@SUM(A1),1,1"
