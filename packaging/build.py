#!/usr/bin/env python3
"""Builds Palisade's packages into a folder, and publishes nothing. It needs Python 3.11, cargo and maturin."""

import argparse
import base64
import hashlib
import io
import json
import platform
import re
import shutil
import stat
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# The content of an archive, by path.
Files = dict[str, bytes]

PROJECT = Path(__file__).resolve().parent.parent
CRATE: Json = tomllib.loads((PROJECT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
NAME: str = CRATE["name"]
VERSION: str = CRATE["version"]
DESCRIPTION: str = CRATE["description"]
BINARY = "palisade.exe" if sys.platform == "win32" else "palisade"
# Named as Node names them.
PLATFORMS = ["linux-x64", "linux-arm64", "darwin-arm64", "darwin-x64", "win32-x64"]
PROCESSORS = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64", "arm64": "arm64"}
# The bundle's check boxes: each has a title and the actions that it permits.
SWITCHES = {
    "create_and_edit": ("Allow creating and editing", ["create", "edit"]),
    "move_and_delete": ("Allow moving and deleting", ["move", "delete"]),
}
SERVER_SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
LONGEST_SERVER_DESCRIPTION = 100


def host_platform() -> str:
    machine = platform.machine().lower()
    host = f"{sys.platform}-{PROCESSORS.get(machine, machine)}"
    if host not in PLATFORMS:
        sys.exit(f"There are no packages for {host}, only for {', '.join(PLATFORMS)}.")
    if sys.platform == "linux" and platform.libc_ver()[0] != "glibc":
        sys.exit("The packages for Linux must be built on a system with glibc.")
    return host


def as_json(value: Json) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()


def project_files(*names: str) -> Files:
    return {name: (PROJECT / name).read_bytes() for name in names}


def mode_of(name: str) -> int:
    return 0o755 if Path(name).name in (BINARY, "launcher.js") else 0o644


def write_tar(path: Path, files: Files, folder: str = "") -> None:
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(folder + name)
            entry.size, entry.mode = len(content), mode_of(name)
            archive.addfile(entry, io.BytesIO(content))
    print(path)


def write_zip(path: Path, files: Files) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | mode_of(name)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    print(path)


def build_wheel(out: Path) -> bytes:
    """Returns the binary, for the other packages. maturin compiles only if cargo's release build is out of date."""
    if not shutil.which("maturin"):
        sys.exit("maturin is not on the PATH. Install it with `pip install maturin`.")
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.call(["maturin", "build", "--release", "--out", folder], cwd=PROJECT) != 0:
            sys.exit("maturin could not build the wheel.")
        [wheel] = Path(folder).glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
    add_entry_point(files)
    write_zip(out / wheel.name, files)
    [binary] = (content for name, content in files.items() if name.endswith(f".data/scripts/{BINARY}"))
    return binary


def add_entry_point(wheel: Files) -> None:
    """Adds the command that uvx looks for. maturin refuses `[project.scripts]` in a wheel that holds a binary."""
    [record] = (name for name in wheel if name.endswith(".dist-info/RECORD"))
    name = record.removesuffix("RECORD") + "entry_points.txt"
    content = wheel[name] = f"[console_scripts]\n{NAME} = palisade_mcp:main\n".encode()
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    wheel[record] = f"{name},sha256={digest},{len(content)}\n".encode() + wheel.pop(record)


def repository_url(repository: str) -> str:
    return f"https://github.com/{repository}"


def server_name(repository: str) -> str:
    return f"io.github.{repository}"


def write_npm_package(out: Path, name: str, fields: Json, files: Files, repository: str | None) -> None:
    package = {"name": name, "version": VERSION, "description": DESCRIPTION, "license": CRATE["license"], **fields}
    if repository:
        package["repository"] = {"type": "git", "url": f"git+{repository_url(repository)}.git"}
    files = {"package.json": as_json(package), **project_files("LICENSE"), **files}
    write_tar(out / f"{name}-{VERSION}.tgz", files, "package/")


def minimum_glibc(binary: bytes) -> str:
    """The newest version that the binary's symbols name."""
    return f"2.{max((int(minor) for minor in re.findall(rb'GLIBC_2[.]([0-9]+)', binary)), default=0)}"


def build_npm_binary(out: Path, host: str, binary: bytes, repository: str | None) -> None:
    system, processor = host.split("-")
    # Yarn would otherwise keep the binary in a zip file, where it cannot run.
    fields: Json = {"os": [system], "cpu": [processor], "preferUnplugged": True}
    if system == "linux":
        fields |= {"libc": ["glibc"], "minimumGlibc": minimum_glibc(binary)}
    write_npm_package(out, f"{NAME}-{host}", fields, {BINARY: binary}, repository)


def build_npm_launcher(out: Path, repository: str | None) -> None:
    fields: Json = {
        "keywords": CRATE["keywords"],
        # npx runs a package's only command, whatever its name.
        "bin": {"palisade": "launcher.js"},
        "engines": {"node": ">=26"},
        "optionalDependencies": {f"{NAME}-{each}": VERSION for each in PLATFORMS},
    }
    if repository:
        # The MCP registry takes this as proof that the package belongs to the server.
        fields["mcpName"] = server_name(repository)
    files = {"launcher.js": (PROJECT / "packaging" / "launcher.js").read_bytes(), **project_files("README.md")}
    write_npm_package(out, NAME, fields, files, repository)


def build_bundle(out: Path, host: str, binary: bytes, repository: str | None) -> None:
    """A check box cannot add a flag, only the word `true` or `false`. So that word picks one of two policy files."""
    files = {f"server/{BINARY}": binary, **project_files("LICENSE")}
    settings: Json = {
        "directories": {
            "type": "directory",
            "title": "Directories",
            "description": "Palisade serves these and nothing else.",
            "multiple": True,
            "required": True,
        }
    }
    arguments: list[str] = []
    for switch, (title, actions) in SWITCHES.items():
        description = "The rules in each directory still apply."
        settings[switch] = {"type": "boolean", "title": title, "description": description, "default": False}
        listed = ", ".join(f'Action::"{action}"' for action in actions)
        permit = f'@id("{switch}")\npermit (principal, action in [{listed}], resource);\n'
        files[f"policies/{switch}-true.cedar"] = permit.encode()
        files[f"policies/{switch}-false.cedar"] = b"// Permits nothing.\n"
        arguments += ["--policy", f"${{__dirname}}/policies/{switch}-${{user_config.{switch}}}.cedar"]
    manifest: Json = {
        "manifest_version": "0.3",
        "name": NAME,
        "display_name": "Palisade",
        "version": VERSION,
        "description": DESCRIPTION,
        "author": {"name": "The Palisade contributors"},
        "license": CRATE["license"],
        "keywords": CRATE["keywords"],
        "server": {
            "type": "binary",
            "entry_point": f"server/{BINARY}",
            "mcp_config": {
                "command": f"${{__dirname}}/server/{BINARY}",
                "args": [*arguments, "${user_config.directories}"],
            },
        },
        "tools_generated": True,
        "user_config": settings,
        "compatibility": {"platforms": [sys.platform]},
    }
    if repository:
        manifest["repository"] = {"type": "git", "url": repository_url(repository)}
    write_zip(out / f"{NAME}-{VERSION}-{host}.mcpb", {"manifest.json": as_json(manifest), **files})


def build_server_json(out: Path, repository: str) -> None:
    if len(DESCRIPTION) > LONGEST_SERVER_DESCRIPTION:
        sys.exit(f"Shorten the description in Cargo.toml: the MCP registry takes {LONGEST_SERVER_DESCRIPTION} characters.")
    directory = {
        "type": "positional",
        "valueHint": "directory",
        "description": "A directory to serve. It is read-only unless a flag such as --allow-edit is added.",
        "format": "filepath",
        "isRequired": True,
        "isRepeated": True,
    }
    package = {
        "registryType": "npm",
        "identifier": NAME,
        "version": VERSION,
        "runtimeHint": "npx",
        "transport": {"type": "stdio"},
        "packageArguments": [directory],
    }
    server = {
        "$schema": SERVER_SCHEMA,
        "name": server_name(repository),
        "title": "Palisade",
        "description": DESCRIPTION,
        "version": VERSION,
        "repository": {"url": repository_url(repository), "source": "github"},
        "packages": [package],
    }
    path = out / "server.json"
    path.write_bytes(as_json(server))
    print(path)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=PROJECT / "dist", help="the folder to fill (default: dist)")
    parser.add_argument("--only", choices=["host", "shared"], help="this platform's packages, or those that all share")
    parser.add_argument("--binary", type=Path, help="package this binary; compile nothing and build no wheel")
    parser.add_argument("--repository", metavar="OWNER/NAME", help="the GitHub repository; server.json needs it")
    parser.add_argument("--tag", help="stop unless this is `v` and the version in Cargo.toml")
    options = parser.parse_args()
    if options.repository is not None and not re.fullmatch(r"[A-Za-z0-9-]+/[A-Za-z0-9._-]+", options.repository):
        parser.error(f"--repository takes OWNER/NAME, not {options.repository!r}")
    if options.tag not in (None, f"v{VERSION}"):
        parser.error(f"the tag is {options.tag}, but Cargo.toml has version {VERSION}")
    if options.binary and not options.binary.is_file():
        parser.error(f"{options.binary} is not a file")
    return options


def main() -> None:
    options = read_options()
    out: Path = options.out
    repository: str | None = options.repository
    out.mkdir(parents=True, exist_ok=True)
    if options.only != "host":
        build_npm_launcher(out, repository)
        if repository:
            build_server_json(out, repository)
        else:
            print("Skipped server.json, which needs --repository.", file=sys.stderr)
    if options.only != "shared":
        host = host_platform()
        binary = options.binary.read_bytes() if options.binary else build_wheel(out)
        build_npm_binary(out, host, binary, repository)
        build_bundle(out, host, binary, repository)
        write_tar(out / f"palisade-{VERSION}-{host}.tar.gz", {BINARY: binary, **project_files("LICENSE", "README.md")})


if __name__ == "__main__":
    main()
