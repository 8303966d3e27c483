"""The JavaScript packages that tests use. Node.js finds them from any folder under this one."""

import fcntl
import subprocess
from pathlib import Path

_MANIFEST = Path(__file__).with_name("package.json")
_INSTALL = ["npm", "install", "--prefer-offline", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]


def node_modules() -> Path:
    """The folder of the packages, which are installed unless they already match package.json."""
    folder = _MANIFEST.with_name("node_modules")
    stamp = folder / ".installed"
    with _MANIFEST.open() as manifest:
        # Another worker may be installing.
        fcntl.flock(manifest, fcntl.LOCK_EX)
        wanted = manifest.read()
        if not stamp.exists() or stamp.read_text() != wanted:
            done = subprocess.run(_INSTALL, cwd=folder.parent, capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stderr
            stamp.write_text(wanted)
    return folder
