"""What `sam local` does, less Docker: each binary under aws-lambda-rie, with sam-local/ and the local stack."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from harness import ROOT, Dev, environment, free_port, post, serving, signed, tool
from samtranslator.yaml_helper import yaml_parse

Invoke = Callable[[str, Any], Any]


def sample(name: str) -> Any:
    return json.loads((ROOT / f"sam-local/events/{name}.json").read_text())


def variables(function: str) -> dict[str, str]:
    """`sam local` takes from the env file only what the template declares."""
    template = yaml_parse((ROOT / "template.yaml").read_text())
    declared = template["Globals"]["Function"]["Environment"]["Variables"]
    declared |= template["Resources"][function]["Properties"]["Environment"]["Variables"]
    given = json.loads((ROOT / "sam-local/env.json").read_text())["Parameters"]
    return {name: value for name, value in given.items() if name in declared}


@pytest.fixture
def invoke(project: Path, dev: Dev, tmp_path: Path) -> Invoke:
    [emulator] = tool("sam").resolve().parents[1].glob("lib/*/site-packages/samcli/local/rapid/aws-lambda-rie-x86_64")

    def invoke(name: str, event: Any) -> Any:
        function, port = f"{name.title()}Function", free_port()
        given = variables(function) | {"SETTLEHOOK_CONFIG": f"file:{ROOT}/layer/settlehook.toml"}
        given["AWS_ENDPOINT_URL"] = given["AWS_ENDPOINT_URL"].replace("http://host.docker.internal:4566", dev.aws_url)
        addresses = ["--runtime-interface-emulator-address", f"127.0.0.1:{port}"]
        addresses += ["--runtime-api-address", f"127.0.0.1:{free_port()}"]
        binary, env = project / ".aws-sam/build" / function / "bootstrap", environment(dev.aws_url) | given
        with serving(port, emulator, *addresses, binary, env=env, log=tmp_path / f"{name}.log"):
            return post(f"http://127.0.0.1:{port}/2015-03-31/functions/function/invocations", json.dumps(event), {})[1]

    return invoke


def test_ingest_refuses_the_sample_until_it_is_signed(invoke: Invoke, dev: Dev) -> None:
    event = sample("ingest")
    assert invoke("ingest", event)["statusCode"] == 401
    event["headers"] |= signed(event["body"], (dev.data / "secrets/bank-feed-secret").read_text())
    assert invoke("ingest", event)["statusCode"] == 202
    assert dev.cli.decisions("evt_sample", 1) == ["NEW"]


def test_consumer_applies_the_sample(invoke: Invoke, dev: Dev) -> None:
    assert invoke("consumer", sample("consumer")) == {"batchItemFailures": []}
    assert dev.cli.decisions("evt_sample", 1) == ["NEW"]


def test_worker_makes_a_dead_letter_of_a_pointer_to_no_payout(invoke: Invoke, dev: Dev) -> None:
    assert invoke("worker", sample("worker")) == {"batchItemFailures": []}
    [letter] = dev.cli.rows("dead-letters list")
    assert (letter["queue"], letter["reason"]) == ("work", "MISSING_RECORD")


def test_notifier_drops_a_pointer_to_no_delivery(invoke: Invoke, dev: Dev) -> None:
    assert invoke("notifier", sample("worker")) == {"batchItemFailures": []}
    assert dev.cli.rows("dead-letters list") == []


def test_poller_makes_a_pass(invoke: Invoke) -> None:
    assert invoke("poller", sample("poller")) == {"pointers": 0, "dead_letters": 0, "entries_rolled_up": 0}


def test_api_answers_and_knows_the_local_key(invoke: Invoke, dev: Dev) -> None:
    event = sample("api")
    assert json.loads(invoke("api", event)["body"])["status"] == "ok"
    event["rawPath"] = event["requestContext"]["http"]["path"] = "/v1/keys"
    assert invoke("api", event)["statusCode"] == 401
    event["headers"]["authorization"] = f"Bearer {dev.cli.key}"
    assert invoke("api", event)["statusCode"] == 200
