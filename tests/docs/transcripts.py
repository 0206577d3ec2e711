"""Type a page's commands into a shell, and compare what they print with what the page shows."""

import contextlib
import io
import re
import subprocess
from dataclasses import dataclass

from tidegate.frontends.cli.main import execute

_PROGRESS = re.compile(r"^[A-Z].* \.\.\.\n", re.MULTILINE)


@dataclass(frozen=True)
class Step:
    command: str
    shown: str


@dataclass(frozen=True)
class Typed:
    step: Step
    status: int
    printed: str


def steps(blocks):
    """An `sh` block is one step that prints nothing. A `console` block has a step for each `$`."""
    for block in blocks:
        if block.startswith("$ "):
            for text in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                yield Step(*text.split("\n", 1))
        else:
            yield Step(block, "")


class Shell:
    """Bash runs each step by itself, so that a test can act between two. Only variables are carried over.

    For a `tidegate` command, bash only expands the words. It runs in this process, which imports Dagster and dbt once.
    """

    def __init__(self, folder):
        self.folder = folder
        self.preamble = [r"""tidegate() { printf '%s\0' "$@"; }"""]

    def type(self, step):
        script = "\n".join([*self.preamble, step.command])
        ran = subprocess.run(["bash", "-c", script], cwd=self.folder, capture_output=True, text=True, check=False)
        if re.match(r"\w+=", step.command):
            self.preamble.append(step.command)
        if ran.returncode or not step.command.startswith("tidegate "):
            return Typed(step, ran.returncode, ran.stdout + ran.stderr)
        masker = io.StringIO()
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(masker), contextlib.redirect_stderr(masker):
            status = execute(ran.stdout.split("\0")[:-1])
        return Typed(step, status, _PROGRESS.sub("", masker.getvalue()))


def _pattern(line):
    """`...` stands for any lines when it is alone, and otherwise for part of its line."""
    return r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"


def differences(typed):
    """For each step that printed something else, name the page's lines that are wrong, and give the whole output."""
    report = []
    for each in typed:
        shown = each.step.shown.splitlines()
        if not re.fullmatch("".join(map(_pattern, shown)), each.printed):
            wrong = [line for line in shown if not re.search(f"^{_pattern(line)}", each.printed, re.MULTILINE)]
            report.append(f"$ {each.step.command}")
            report += [f"  not printed | {line}" for line in wrong] or ["  There are more lines, or in another order."]
            report += [f"      printed | {line}" for line in each.printed.splitlines()]
    return "\n".join(report)
