#!/usr/bin/env python3
"""Times commands under `palisade exec` beside the same without it, and the hook beside `explain`.

It needs a C compiler, git and ripgrep.
"""

import argparse
import json
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from rpc import PALISADE, RULES, WORK

PROJECT = WORK / "commands"
EXEC: list[str | Path] = [PALISADE, "exec", "--full-access", "--"]
ROUNDS = 11


def set_up(source: Path) -> dict[str, str]:
    """Makes a repository, and gives each command by its title."""
    shutil.rmtree(PROJECT, ignore_errors=True)
    shutil.copytree(source, PROJECT / "source", symlinks=True)
    (PROJECT / "AGENTS.md").write_text(RULES)
    (PROJECT / ".gitignore").write_text("*.o\n")
    for number in range(30):
        (PROJECT / f"unit{number}.c").write_text(f"#include <stdlib.h>\nvoid *unit{number}(void) {{ return malloc(1); }}\n")
    # Git reads a file anew each time if it is as young as the index.
    time.sleep(1)
    author = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "all"]):
        subprocess.run(["git", *author, *arguments], cwd=PROJECT, check=True)
    sizes = {folder: sum(path.is_file() for path in folder.rglob("*")) for folder in (PROJECT / "source").glob("*/")}
    copied, files = min(sizes, key=lambda folder: abs(sizes[folder] - 1500)), sum(sizes.values())
    return {
        "Compile 30 small files": "for unit in unit*.c; do cc -c $unit; done",
        f"`git status` of {files:,} files": "git status",
        "ripgrep in the same": "rg malloc",
        f"Copy and remove {sizes[copied]:,} files": f"cp -r source/{copied.name} copy && rm -r copy",
    }


class Shell:
    """It stays open, so that the times leave out its start."""

    def __init__(self, prefix: list[str | Path]) -> None:
        self.child = subprocess.Popen([*prefix, "sh"], cwd=PROJECT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def milliseconds(self, command: str) -> float:
        assert self.child.stdin and self.child.stdout
        began = time.perf_counter()
        print(f"({command}) < /dev/null > /dev/null; echo $?", file=self.child.stdin, flush=True)
        if self.child.stdout.readline() != "0\n":
            raise RuntimeError(f"{command} failed")
        return (time.perf_counter() - began) * 1000


def in_turns(command: str) -> list[float]:
    """The medians under `exec` and outside. The first round warms the caches."""
    shells = [Shell(EXEC), Shell([])]
    rounds = [[shell.milliseconds(command) for shell in shells] for _ in range(ROUNDS + 1)]
    for shell in shells:
        shell.child.communicate()
    return [median(times) for times in zip(*rounds[1:])]


def from_start(command: list[str | Path], given: str = "") -> float:
    times: list[float] = []
    for _ in range(3 * ROUNDS):
        began = time.perf_counter()
        subprocess.run(command, cwd=PROJECT, input=given, text=True, capture_output=True, check=True)
        times.append(time.perf_counter() - began)
    return median(times) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="a few thousand source files in folders, such as Linux's drivers/net")
    commands = set_up(parser.parse_args().tree)
    print("| Work | Under `exec` | Outside | Ratio |\n|---|--:|--:|--:|")
    for title, command in commands.items():
        inside, outside = in_turns(command)
        print(f"| {title} | {inside:,.0f} ms | {outside:,.0f} ms | {inside / outside:.2f} |", flush=True)
    event = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "cat unit1.c | head"}}
    print(f"\n`exec` starts and ends in {from_start([*EXEC, 'true']):.0f} ms.", end=" ")
    print(f"The hook judges a shell command in {from_start([PALISADE, 'hook'], json.dumps(event)):.0f} ms,", end=" ")
    print(f"and `explain` a path in {from_start([PALISADE, 'explain', 'read', 'unit1.c']):.0f} ms.")


if __name__ == "__main__":
    main()
