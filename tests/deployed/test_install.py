"""Both ways to install give a binary that runs outside the checkout."""

import shutil
import subprocess
from pathlib import Path

from harness import BUILT, ROOT, bank_entry, environment, run, tool
from stacks import deploy

NOWHERE = "http://127.0.0.1:9"


def test_cargo_install_from_git(tmp_path: Path) -> None:
    # The debug profile and the shared target folder spare a second build of every dependency.
    options = ["--locked", "--debug", "--target-dir", BUILT.parent, "--root", tmp_path]
    run(tool("cargo"), "install", "--git", ROOT.as_uri(), "settlehook", *options, env=environment(NOWHERE))
    # Installing moves the binary out of that folder, and the other tests need it.
    run(tool("cargo"), "build", "--workspace", "--bins", env=environment(NOWHERE), cwd=ROOT)
    assert "balanced" in run(tmp_path / "bin/settlehook", "demo", env=environment(NOWHERE), cwd=tmp_path)


def test_the_release_archive_runs_and_deploys_without_rust(ministack: str, project: Path, tmp_path: Path) -> None:
    env = environment(ministack)
    # It packs what `project` has built, and the debug CLI.
    packing = ["--functions", project / ".aws-sam/build", "--cli", BUILT / "settlehook", "--out", tmp_path]
    archive = run(ROOT / "release/build", *packing, env=env).strip()
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    [folder] = (tmp_path / "unpacked").iterdir()
    assert "balanced" in run(folder / "settlehook", "demo", env=env, cwd=tmp_path)
    assert subprocess.run(["grep", "-q", "cargolambda", folder / "template.yaml"], check=False).returncode == 1

    stack = deploy(ministack, folder, "archive", built=folder / "template.yaml")
    assert stack.post("bank-feed", bank_entry("evt_1")) == 202
    assert stack.cli.decisions("evt_1", 1) == ["NEW"]
