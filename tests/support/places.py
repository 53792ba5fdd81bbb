"""Where the tests find the project, the shared material and outside programs."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
RECORDINGS = SHARED / "recordings"
FRAMEWORKS = sorted(path.parent.name for path in RECORDINGS.glob("*/truth.json"))
TOOLS = ROOT / ".tools"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def program(name):
    """The path of an outside program. Without it the test skips, or fails in CI, which installs them."""
    found = shutil.which(name, path=os.pathsep.join([str(TOOLS / "bin"), os.environ["PATH"]]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; see .ci/run")
    return found
