"""examples/receivers and examples/job-handler, which check our signatures with the official standardwebhooks."""

import shutil
import sys
from pathlib import Path

import pytest
from harness import CLI, ROOT, dev_stack, environment, eventually, free_port, run, serving, tool


@pytest.mark.parametrize("script", ["receiver.py", "receiver.mjs"])
def test_a_receiver_takes_what_is_signed_with_its_secret(script: str, tmp_path: Path) -> None:
    folder, port = Path(shutil.copytree(ROOT / "examples/receivers", tmp_path / "receiver")), free_port()
    with dev_stack(tmp_path, "[deliveries]\nallow_networks = ['127.0.0.0/8']") as dev:
        env = environment(dev.aws_url) | {"PORT": str(port), "SETTLEHOOK_URL": dev.cli.url}
        if script.endswith(".mjs"):
            run(tool("npm"), "install", "--no-package-lock", "--no-audit", "--no-fund", env=env, cwd=folder)
        ours, other = (dev.cli(f"endpoints create http://127.0.0.1:{port}/") for _ in range(2))
        # The receiver still has the old secret, which signs beside the new one.
        dev.cli(f"endpoints rotate {ours['id']}")
        command = [sys.executable if script.endswith(".py") else tool("node"), script]
        with serving(port, *command, env=env | {"SECRET": ours["secret"]}, log=folder / "log"):
            run(CLI, "send", "--source", "bank-feed", env=env, cwd=tmp_path)

            def status(endpoint: str) -> int | None:
                attempts = [each["attempts"] for each in dev.cli.rows(f"endpoints deliveries {endpoint}")]
                return attempts[0][0]["status"] if attempts and attempts[0] else None

            assert [eventually(lambda: status(ours["id"])), eventually(lambda: status(other["id"]))] == [204, 401]
        assert (folder / "log").read_text().count("webhook.received") == 1


def test_the_example_handler_checks_each_file(tmp_path: Path) -> None:
    port = free_port()
    for name, content in [("small.pdf", b"%PDF-1.7"), ("large.png", b"\x89PNG" + bytes(5_000_000)), ("notes", b"hi")]:
        (tmp_path / name).write_bytes(content)
    with dev_stack(tmp_path, f"[jobs.identity]\nhandler = 'http://127.0.0.1:{port}/'") as dev:
        env = environment(dev.aws_url) | {"PORT": str(port), "SECRET": dev.cli.rows("jobs secrets")[0]["secret"]}
        with serving(port, sys.executable, ROOT / "examples/job-handler/job_handler.py", env=env, log=tmp_path / "log"):
            job = dev.cli(f"jobs submit identity {tmp_path}/small.pdf {tmp_path}/large.png {tmp_path}/notes")
            small, large, notes = eventually(lambda: dev.cli(f"jobs show {job['id']}")["result"])["files"]
        assert (small["result"]["format"], large["result"]["format"]) == ("pdf", "png")
        assert notes["error"]["code"] == "UNSUPPORTED_FORMAT"
        env |= {"SETTLEHOOK_URL": dev.cli.url, "SETTLEHOOK_API_KEY": dev.cli.key}
        eventually(lambda: run(CLI, "output", env=env).count("job.identity.low_confidence") == 1)
