#!/usr/bin/env python3
"""Times Palisade on awkward inputs at a tenth of their size and at full size, and prints a Markdown table.

Linear work shows a growth of about 10 or less. Each case gets a new server, whose peak memory is reported.
It needs about 3 GB in the temporary folder.
"""

import argparse
import re
import shutil
from collections.abc import Callable

from rpc import PALISADE, WORK, Connection, Json, run, write_orders

ROOT = WORK / "scale"
# Makes an input in a size, and gives the calls to time on it: a title, and a tool with its arguments or a command.
Call = tuple[str, str, Json | Callable[[Connection], Json]]
Case = Callable[[int], list[Call]]


def many_files(count: int, per_folder: int, text: str = "") -> None:
    for n in range(count):
        folder = ROOT / "files" / f"part{n // per_folder}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"unit_{n}.rs").write_text(text)


def wide_directory(size: int) -> list[Call]:
    many_files(size, size)
    where: Json = {"path": "files/part0"}
    return [
        ("List 100,000 entries", "list_directory", where),
        ("The same with sizes", "list_directory_with_sizes", where | {"sortBy": "size"}),
        ("Their tree", "directory_tree", {"path": "."}),
        ("Find a name that they all have", "search_files", where | {"pattern": "unit"}),
        ("`policy map` of them", "policy map", {}),
        ("Move them", "move_file", {"source": "files", "destination": "moved"}),
        ("Delete them", "delete_directory", {"path": "moved", "recursive": True}),
        ("Undo that", "undo_change", {}),
    ]


def long_log(megabytes: int) -> list[Call]:
    with (ROOT / "big.txt").open("w") as out:
        for _ in range(megabytes):
            out.write(f"{'GET /health 200':<99}\n" * 9_999 + f"{'GET /rare 500':<99}\n")
    last: Json = {"path": "big.txt", "start_line": megabytes * 10_000 - 50}
    return [
        ("Tail of a 2 GB log", "read_file", {"path": "big.txt", "tail": 50}),
        ("Its last lines by number", "read_file", last),
        ("The same with tags", "read_text_file", last),
        ("Search it", "regex_search_content", {"path": "big.txt", "regex": "rare"}),
    ]


def spanning_lines(megabytes: int) -> list[Call]:
    function = "def load(path):\r\n    return parse(read(path))\r\n\r\n"
    (ROOT / "big.py").write_bytes((function * 20_000 + "@cached\r\n" + function).encode() * megabytes)
    where: Json = {"path": "big.py", "regex": r"@cached\ndef (\w+)"}
    return [
        ("Search across lines in 200 MB with CRLF", "regex_search_content", where),
        ("The same with no literal to look for", "regex_search_content", where | {"regex": r"^\W\w+\n\w+"}),
        ("Replace across those lines", "replace_in_files", where | {"replacement": "@memoized\ndef $1"}),
    ]


def shift_jis(megabytes: int) -> list[Call]:
    (ROOT / "big.csv").write_bytes(("倉庫の設定,東京,80\r\n" * 50_000).encode("cp932") * megabytes + "接続先\r\n".encode("cp932"))
    where: Json = {"path": "big.csv", "encoding": "shift_jis"}
    return [
        ("Last lines of 100 MB in Shift_JIS, with tags", "read_text_file", where | {"tail": 50}),
        ("Search it", "regex_search_content", where | {"regex": "接続先"}),
        ("Edit it", "edit_file", where | {"edits": [{"oldText": "接続先", "newText": "送信先"}]}),
        ("Replace in it", "replace_in_files", where | {"regex": "送信先", "replacement": "接続先"}),
    ]


def one_line(megabytes: int) -> list[Call]:
    (ROOT / "min.js").write_text("var a=1;" * (megabytes * 125_000) + "done()")
    where: Json = {"path": "min.js"}
    return [
        ("Read a 50 MB line with tags", "read_text_file", where),
        ("Search it", "regex_search_content", where | {"regex": "done"}),
        ("Edit it", "edit_file", where | {"edits": [{"oldText": "done()", "newText": "over()"}]}),
    ]


def many_operations(count: int) -> list[Call]:
    (ROOT / "list.txt").write_text("".join(f"item {n}\n" for n in range(count * 3)))

    def operations(server: Connection) -> Json:
        _, shown = server.call("read_text_file", {"path": "list.txt"}, "file_hash")
        anchors = re.findall(r"^\d+:\w\w", shown, re.MULTILINE)[::3]
        changes = [{"op_type": "replace", "anchor": anchor, "content": "new"} for anchor in anchors]
        return {"path": "list.txt", "file_hash": shown.split()[-1], "operations": changes}

    return [("1,000 operations in one edit", "edit_text_file", operations)]


def many_hits(files: int) -> list[Call]:
    many_files(files, 50, "let total = old_name(1);\n" * 500)
    return [
        ("A million hits in 2,000 files", "regex_search_content", {"path": ".", "regex": "old_name"}),
        ("Replace them", "replace_in_files", {"path": ".", "regex": "old_name", "replacement": "new_name"}),
        ("Copy those files", "copy_file", {"source": "files", "destination": "copy"}),
    ]


def many_patterns(count: int) -> list[Call]:
    many_files(20_000, 50)
    shapes = ("*.x{}", "**/private{}/**", "draft{}-*.rs", "files/*/gen{}_*.[ch]")
    (ROOT / "AGENTS.md").write_text(f"---\nforbidden: {[shapes[n % 4].format(n) for n in range(count)]}\n---\n")
    return [
        ("First walk of 20,000 files under 2,000 patterns", "search_files", {"path": ".", "pattern": "unit_7"}),
        ("`policy show` of them", "policy show", {}),
        ("`policy check` of them", "policy check", {}),
    ]


def many_policies(count: int) -> list[Call]:
    many_files(20_000, 50)
    policy = 'forbid (principal, action, resource) when {{ resource.name like "*secret{}*" }};\n'
    (ROOT / ".palisade/policies").mkdir(parents=True)
    (ROOT / ".palisade/policies/all.cedar").write_text("".join(policy.format(n) for n in range(count)))
    return [("Walk of 20,000 files under 50 hand-written policies", "search_files", {"path": ".", "pattern": "unit_7"})]


def records(megabytes: int) -> list[Call]:
    write_orders(ROOT / "orders.xml", megabytes)
    where: Json = {"path": "orders.xml"}
    return [
        ("Structure of 300 MB of XML", "xml_structure", where),
        ("`//order[@state='s3']` in it", "xml_query", where | {"query": "//order[@state='s3']"}),
        ("Convert it to a file", "xml_to_json", {"xmlPath": "orders.xml", "jsonPath": "orders.json"}),
    ]


def siblings(megabytes: int) -> list[Call]:
    write_orders(ROOT / "orders.xml", megabytes)
    query = "count(/orders/order/following-sibling::order[1])"
    return [("Each next sibling in 50 MB of XML, held whole", "xml_query", {"path": "orders.xml", "query": query})]


CASES: list[tuple[Case, int]] = [
    (wide_directory, 100_000), (long_log, 2_000), (one_line, 50), (many_operations, 1_000), (many_hits, 2_000),
    (many_patterns, 2_000), (many_policies, 50), (records, 300), (siblings, 50), (spanning_lines, 200), (shift_jis, 100),
]


def measure(case: Case, size: int) -> list[tuple[str, float, str]]:
    shutil.rmtree(ROOT, ignore_errors=True)
    (ROOT / ".git").mkdir(parents=True)
    calls = case(size)
    run(["sync"], "")
    results = []
    for title, tool, arguments in calls:
        if tool.startswith("policy"):
            results.append((title, run([PALISADE, *tool.split(), "--full-access", "--dir", ROOT], "\n"), ""))
            continue
        server = Connection([PALISADE, "--full-access", ROOT])
        seconds, _ = server.call(tool, arguments(server) if callable(arguments) else arguments, "")
        results.append((title, seconds, f"{server.peak_megabytes():.0f} MB"))
        server.close()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="cases to run: " + ", ".join(case.__name__ for case, _ in CASES))
    only = parser.parse_args().only
    print("| Work | Time | Growth from a tenth | Peak memory |\n|---|--:|--:|--:|")
    for case, size in (entry for entry in CASES if not only or entry[0].__name__ in only):
        for (_, tenth, _), (title, seconds, memory) in zip(measure(case, size // 10), measure(case, size)):
            print(f"| {title} | {seconds * 1000:,.0f} ms | {seconds / tenth:.1f} | {memory} |", flush=True)
    shutil.rmtree(ROOT, ignore_errors=True)


if __name__ == "__main__":
    main()
