"""Generates clients from docs/openapi.json, as docs/api.md tells users to, and runs tests/clients with them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from local_stack import DOCUMENT, KEY, ROOT, Stack

PROGRAMS = ROOT / "tests/clients"


def run(folder: Path, *command: str | Path) -> None:
    # The Python generator formats its output with the ruff that is installed beside it.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, cwd=folder, env={**os.environ, "PATH": path}, check=True, timeout=300)


def check_pays(stack: Stack, folder: Path, *command: str | Path) -> None:
    env = {"PATH": os.environ["PATH"], "SETTLEHOOK_URL": stack.url, "SETTLEHOOK_API_KEY": KEY}
    subprocess.run(command, cwd=folder, env=env, check=True, timeout=60)
    [payout] = stack.call("/v1/payouts")["data"]
    assert (payout["state"], payout["amount"]) == ("succeeded", "40.00")


def test_a_generated_python_client_pays_out(stack: Stack, tmp_path: Path) -> None:
    folder = shutil.copytree(PROGRAMS / "python", tmp_path / "client")
    run(folder, "openapi-python-client", "generate", "--path", DOCUMENT, "--meta", "none", "--fail-on-warning")
    check_pays(stack, folder, sys.executable, "pay.py")


def test_a_generated_typescript_client_pays_out(stack: Stack, tmp_path: Path) -> None:
    folder = shutil.copytree(PROGRAMS / "typescript", tmp_path / "client")
    run(folder, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
    run(folder, "node_modules/.bin/openapi-typescript", DOCUMENT, "--output", "settlehook.ts")
    run(folder, "node_modules/.bin/tsc")
    check_pays(stack, folder, "node", "pay.js")
