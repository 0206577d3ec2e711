"""Run a command, and write its seconds, peak kilobytes and exit code to a file.

This is a process of its own because on Linux a child's peak memory starts at its parent's.
"""

import os
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    began = time.perf_counter()
    _, ending, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - began
    Path(report).write_text(f"{seconds} {usage.ru_maxrss} {os.waitstatus_to_exitcode(ending)}")
