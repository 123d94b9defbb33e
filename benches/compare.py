#!/usr/bin/env python3
"""Times Palisade, with rules on, beside its peers in one run, and prints a Markdown table.

It copies the tree that it is given, and installs fff and the two peer servers from npm and crates.io into a temporary folder.
ripgrep, fd and xmllint must be on the PATH.
"""

import argparse
import itertools
import os
import random
import re
import resource
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from rpc import PALISADE, RULES, WORK, Connection, Json, run, write_orders

Trial = Callable[[], float]
Row = tuple[str, int, dict[str, Trial]]
NEEDLE = "palisade_bench_needle"
FD = [shutil.which("fdfind") or "fd", "--hidden", "--exclude", ".git", "--glob"]


def install_peers(home: Path) -> dict[str, list[str | Path]]:
    official = home / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
    rust = home / "bin/rust-mcp-filesystem"
    if not official.exists():
        subprocess.run(["npm", "install", "--prefix", home, "@modelcontextprotocol/server-filesystem"], check=True)
    if not (home / "node_modules/@ff-labs/fff-node").exists():
        subprocess.run(["npm", "install", "--prefix", home, "@ff-labs/fff-node"], check=True)
    if not rust.exists():
        subprocess.run(["cargo", "install", "--locked", "--root", home, "rust-mcp-filesystem"], check=True)
    return {"official": ["node", official], "rust-mcp-filesystem": [rust, "-w"]}


class Tree:
    """A copy of a source tree with 50 rules that match nothing, and the inputs that the rows take from it."""

    def __init__(self, source: Path) -> None:
        self.root = WORK / "tree"
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.copytree(source, self.root, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        subprocess.run(["git", "init", "-q", self.root], check=True)
        (self.root / "AGENTS.md").write_text(RULES)
        listed = subprocess.check_output(["git", "ls-files", "-zo", "--exclude-standard"], cwd=self.root)
        self.files = [self.root / os.fsdecode(name) for name in listed.split(b"\0") if name]
        sources = (path for path in self.files if path.suffix in {".c", ".go", ".py", ".rs", ".ts"} and path.is_file())
        self.sizes = {path: path.stat().st_size for path in sources}

    def sources_near(self, size: int, count: int = 1) -> list[str]:
        return [str(path) for path in sorted(self.sizes, key=lambda path: abs(self.sizes[path] - size))[:count]]

    def folder_near(self, files: int, folders_of: Callable[[Path], list[Path]]) -> Path:
        """The folder with about that many files, with a needle put into it."""
        counts: dict[Path, int] = {}
        for folder in (folder for path in self.files for folder in folders_of(path)):
            counts[folder] = counts.get(folder, 0) + 1
        chosen = min((folder for folder in counts if self.root in folder.parents), key=lambda f: abs(counts[f] - files))
        (chosen / f"{NEEDLE}.txt").write_text(f"int {NEEDLE}(void);\n")
        return chosen


def after_touching(path: str, trial: Trial) -> Trial:
    """Keeps a server from answering out of what it remembers."""

    def touched() -> float:
        os.utime(path)
        return trial()

    return touched


def rows(tree: Tree, commands: dict[str, list[str | Path]], notes: list[str]) -> Iterator[Row]:
    servers = {name: Connection(command) for name, command in commands.items()}

    def calls(expect: str, copies: int = 1, **by_server: tuple[str, Json]) -> dict[str, Trial]:
        def trial(server: Connection, tool: str, arguments: Json) -> Trial:
            return lambda: server.call(tool, arguments, expect, copies)[0]

        names = {"ours": "Palisade", "official": "official", "rust": "rust-mcp-filesystem"}
        return {names[key]: trial(servers[names[key]], *call) for key, call in by_server.items()}

    def as_first_call(tool: str, arguments: Json) -> Trial:
        """A server that has been asked twice answers from its index."""

        def trial() -> float:
            server = Connection(commands["Palisade"])
            seconds = server.call(tool, arguments, NEEDLE)[0]
            server.close()
            return seconds

        return trial

    def start(command: list[str | Path]) -> float:
        server = Connection(command)
        server.close()
        return server.startup

    def toggle(name: str, source: str) -> Trial:
        path = tree.root / f"edited-by-{name}.txt"
        path.write_text(Path(source).read_text() + "state: on\n")
        turns = itertools.cycle([("state: on", "state: off"), ("state: off", "state: on")])

        def trial() -> float:
            old, new = next(turns)
            return servers[name].call("edit_file", {"path": str(path), "edits": [{"oldText": old, "newText": new}]}, new)[0]

        return trial

    small: Json = {"path": tree.sources_near(12_000)[0]}
    large: Json = {"path": tree.sources_near(90_000)[0]}
    many: Json = {"paths": tree.sources_near(20_000, 20)}
    wide: Json = {"path": str(tree.folder_near(1_400, lambda path: [path.parent]))}
    deep: Json = {"path": str(tree.folder_near(2_000, lambda path: list(path.parents)))}
    part: Json = {"path": str(tree.folder_near(6_000, lambda path: list(path.parents)))}
    whole: Json = {"path": str(tree.root)}
    reads = {"ours": ("read_file", small), "official": ("read_text_file", small), "rust": ("read_text_file", small)}
    glob, regex = f"*{NEEDLE}*", r"int\s+\w+_bench_\w+\(|struct\s+\w+_nowhere\s"
    ripgrep = ["rg", "--hidden", "--glob", "!.git", "--line-number"]

    yield "Start to `tools/list`", 20, {name: lambda c=command: start(c) for name, command in commands.items()}
    yield "Read 12 KB", 500, calls("\n", **reads)
    yield "Read 90 KB with line tags", 200, calls(
        "\n", ours=("read_text_file", large), rust=("read_text_file", large | {"with_line_numbers": True}))
    yield "Read 20 files", 100, calls(
        "\n", ours=("read_multiple_files", many), official=("read_multiple_files", many), rust=("read_multiple_text_files", many))
    yield "200 reads in flight", 10, calls("\n", 200, **reads)
    yield "Edit one line of 90 KB", 100, {name: toggle(name, large["path"]) for name in servers}
    listings = calls(NEEDLE, **dict.fromkeys(reads, ("list_directory", wide)))
    yield "List about 1,400 entries", 100, {name: after_touching(wide["path"], trial) for name, trial in listings.items()}
    yield "List them again", 100, listings
    yield "Tree of about 2,000 files", 15, calls(NEEDLE, **dict.fromkeys(reads, ("directory_tree", deep)))
    yield "First search for a name in about 6,000 files", 7, calls(
        NEEDLE, rust=("search_files", part | {"pattern": glob}), official=("search_files", part | {"pattern": f"**/{glob}"})
    ) | {"Palisade": as_first_call("search_files", part | {"pattern": glob})}
    yield "First search for text in the same", 3, calls(
        NEEDLE, rust=("search_files_content", part | {"pattern": "*", "query": NEEDLE})
    ) | {"Palisade": as_first_call("regex_search_content", part | {"regex": NEEDLE})}
    yield f"First search for a name in {len(tree.files):,} files", 9, {
        "Palisade": as_first_call("search_files", whole | {"pattern": glob}), "fd": lambda: run([*FD, glob, tree.root], NEEDLE)}
    for what, pattern in (("text", NEEDLE), ("a regex", regex)):
        yield f"First search for {what} in the same", 7, {
            "Palisade": as_first_call("regex_search_content", whole | {"regex": pattern}),
            "ripgrep": lambda p=pattern: run([*ripgrep, p, str(tree.root)], NEEDLE)}
    orders = tree.root / "orders.xml"
    query = f"//order[@id='o{write_orders(orders, 45)}']/buyer/text()"
    yield "XPath on 45 MB", 3, calls("Buyer", ours=("xml_query", {"path": str(orders), "query": query})) | {
        "xmllint": lambda: run(["xmllint", "--xpath", query, orders], "Buyer")}
    peaks = ", ".join(f"{name} {server.peak_megabytes():.0f} MB" for name, server in servers.items())
    upward = "string((//sum[. = '7.25'])[last()]/../buyer)"
    yield "XPath that needs all of it", 3, calls("Buyer", ours=("xml_query", {"path": str(orders), "query": upward})) | {
        "xmllint": lambda: run(["xmllint", "--xpath", upward, orders], "Buyer")}
    # xmllint is by far the largest of the programs that have ended.
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    notes.append(f"Peak memory before the second XPath: {peaks}.")
    notes.append(f"In that one: Palisade {servers['Palisade'].peak_megabytes():.0f} MB, xmllint {largest:.0f} MB.")
    for server in servers.values():
        server.close()


def repeated_rows(tree: Tree, command: list[str | Path], peers: Path, notes: list[str]) -> Iterator[Row]:
    """Each round looks for another function, so that no answer can be remembered."""
    rounds, chosen = 30, random.Random(1)
    sources = chosen.sample(sorted(path for path, size in tree.sizes.items() if size > 5000), 1000)
    found = [(path, re.findall(r"\b([a-z]+_[a-z]+_[a-z_]{6,})\(", path.read_text(errors="replace"))) for path in sources]
    unused = iter([(path, chosen.choice(names)) for path, names in found if names])
    ours, fff = Connection(command), Connection(["node", Path(__file__).resolve().with_name("fff.mjs"), tree.root], peers)
    for _ in range(2):
        ours.call("regex_search_content", {"regex": NEEDLE}, NEEDLE)
    # Both build their index meanwhile.
    time.sleep(40)

    def searches(spell: Callable[[str], str], mode: str, ignore_case: bool) -> dict[str, Trial]:
        names = [name for _, name in itertools.islice(unused, rounds + 1)]
        mine = (ours.call("regex_search_content", {"regex": spell(it), "ignoreCase": ignore_case}, it)[0] for it in names)
        theirs = (fff.call("grep", {"pattern": spell(it), "mode": mode, "ignoreCase": ignore_case}, it)[0] for it in names)
        return {"Palisade": mine.__next__, "fff": theirs.__next__}

    yield "Repeated search for text in the whole tree", rounds, searches(str, "plain", False)
    yield "The same in any letter case", rounds, searches(str, "plain", True)
    yield "The same for a regex", rounds, searches(lambda name: re.sub("_[a-z]+_", "_[a-z]+_", name, count=1), "regex", False)
    files = [path.name for path, _ in itertools.islice(unused, rounds + 1)]
    yield "The same for a name", rounds, {
        "Palisade": (ours.call("search_files", {"pattern": f"*{it}"}, it)[0] for it in files).__next__,
        "fd": (run([*FD, f"*{it}", tree.root], it) for it in files).__next__}
    notes.append(f"With an index: Palisade {ours.peak_megabytes():.0f} MB, fff {fff.peak_megabytes():.0f} MB.")
    ours.close()
    fff.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="a large source tree, such as Linux's")
    parser.add_argument("--peers", type=Path, default=WORK, help="where the peer servers are, or are to be, installed")
    options = parser.parse_args()
    options.peers.mkdir(parents=True, exist_ok=True)
    ours: list[str | Path] = [PALISADE, "--full-access", "--max-response-bytes", "4000000"]
    tree = Tree(options.tree)
    os.sync()
    commands = {name: [*command, tree.root] for name, command in {"Palisade": ours, **install_peers(options.peers)}.items()}
    print("| Work | Palisade | Fastest peer | Ratio |\n|---|--:|--:|--:|")
    notes: list[str] = []
    repeated = repeated_rows(tree, commands["Palisade"], options.peers, notes)
    for title, rounds, trials in itertools.chain(rows(tree, commands, notes), repeated):
        # The sides take turns, so that a busy moment costs them alike. The first round warms the caches.
        times = [{name: trial() for name, trial in trials.items()} for _ in range(rounds + 1)][1:]
        medians = {name: median(round_[name] for round_ in times) * 1000 for name in trials}
        own = medians.pop("Palisade")
        peer = min(medians, key=medians.__getitem__)
        print(f"| {title} | {own:,.2f} ms | {peer} {medians[peer]:,.2f} ms | {own / medians[peer]:.2f} |", flush=True)
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
