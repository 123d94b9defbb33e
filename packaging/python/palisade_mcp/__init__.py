"""The command `palisade-mcp`. It starts `palisade`, because uvx runs only the command that has the package's name."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

# To a client's hook, any other status means that the call may go ahead.
FAILURE = 2


def main() -> NoReturn:
    # Installers put both commands into one folder.
    binary = Path(sys.argv[0]).resolve().with_name("palisade.exe" if sys.platform == "win32" else "palisade")
    command = [str(binary), *sys.argv[1:]]
    try:
        if sys.platform == "win32":
            # Windows cannot replace a process. Its console sends Ctrl-C to the child as well.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            sys.exit(subprocess.call(command))
        os.execv(binary, command)
    except OSError as error:
        print(f"palisade: cannot start {binary}: {error.strerror}. Install palisade-mcp again.", file=sys.stderr)
        sys.exit(FAILURE)
