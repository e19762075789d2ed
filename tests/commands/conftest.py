import json
import os
import pathlib
import subprocess

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("WATTLE", str(ROOT / "build" / "release" / "wattle"))
# Sanitizers exit with 1 by default, which is one of Wattle's own statuses.
os.environ["ASAN_OPTIONS"] = os.environ["UBSAN_OPTIONS"] = "exitcode=99"


class Wattle:
    """Runs the program in a folder of the test's own."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0):
        command = [PROGRAM, *map(str, arguments)]
        result = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=600
        )
        assert result.returncode == status, result.stderr + result.stdout[:2000]
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def error(self, *arguments):
        result = self(*arguments, status=2)
        assert result.stdout == ""
        return result.stderr

    def write(self, name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        (self.folder / name).write_bytes(text.encode())
        return name

    def leaves(self, *sizes, **facts):
        """Writes a cluster of dgx-h100 nodes a1.., b1.. on leaves a, b.. under one spine."""
        nodes = [
            {"names": f"{leaf}[1-{size}]", "type": "dgx-h100", "fabric": [leaf, "spine"]}
            for leaf, size in zip("abcdefgh", sizes)
        ]
        return self.write("cluster.json", {"nodes": nodes, **facts})


@pytest.fixture
def wattle(tmp_path):
    return Wattle(tmp_path)


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public data is not in ../shared/data")
    return folder
