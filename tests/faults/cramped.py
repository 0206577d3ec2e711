"""Runs a project on a disk that fills up or turns read-only. It mounts one, so it needs a mount namespace of its own.

Arguments: the project, an empty folder, and how many kilobytes to leave free in each trial.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.faults.reading import views
from tests.harness import Shop
from tidegate.pipeline.delivery.writers import warehouse
from tidegate.pipeline.verify.stored import damaged_files


def attempt(shop):
    ran = shop.cli("run")
    return {"status": ran.status, "said": ran.out + ran.err}


def on_a_full_disk(shop, disk, kilobytes):
    with (disk / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(disk).free - kilobytes * 1024)
    cramped = attempt(shop)
    (disk / "filler").unlink()
    return cramped


def with_a_read_only_copy(shop):
    exports = shop.root / "exports"
    subprocess.run(["mount", "--bind", "-o", "ro", exports, exports], check=True)
    stuck = attempt(shop)
    subprocess.run(["umount", exports], check=True)
    return stuck


def main(template, disk, *free):
    disk, warehouse._LARGE_BYTES = Path(disk), 0
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "small", disk], check=True)
    tempfile.tempdir = str(disk)
    for kilobytes in free:
        shop = Shop(shutil.copytree(template, disk / f"shop-{kilobytes}"))
        first = with_a_read_only_copy(shop) if kilobytes == "read-only" else on_a_full_disk(shop, disk, int(kilobytes))
        meanwhile, second = views(shop, "takings"), attempt(shop)
        after = {**views(shop, "takings"), "releases": shop.releases(), "damaged": damaged_files(shop.context())}
        print(json.dumps({"free": kilobytes, "first": first, "meanwhile": meanwhile, "second": second, "after": after}))
        shutil.rmtree(shop.root)


if __name__ == "__main__":
    main(*sys.argv[1:])
