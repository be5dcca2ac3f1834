"""How each contender is started, and how it wraps an event."""

import base64
import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from function import Function
from payloads import SECRET
from stand_in import StandIn

HERE = Path(__file__).resolve().parent
BUILD = HERE / ".build"


@dataclass(frozen=True)
class Contender:
    name: str
    # In which {} stands for "ingest" or "consumer".
    command: tuple[str, ...]
    queued_body: Callable[[str], str] = str
    handed_on_event: Callable[[str], object] = json.loads

    def start(self, function: str, aws: StandIn) -> Function:
        return Function([part.replace("{}", function) for part in self.command], environment(aws))


SETTLEHOOK = Contender(
    "settlehook",
    (f"{HERE.parents[1]}/target/release/{{}}",),
    queued_body=lambda message: base64.b64decode(json.loads(message)["body"]).decode(),
    handed_on_event=lambda message: json.loads(message)["data"]["payload"],
)
PYTHON = Contender("Powertools Python", (sys.executable, "-m", "awslambdaric", "{}.handler"))
TYPESCRIPT = Contender(
    "Powertools TypeScript",
    (shutil.which("node") or "node", f"{BUILD}/typescript/bootstrap.cjs", f"{BUILD}/typescript/dist/{{}}.js"),
)
RUST = Contender("Plain Rust", (f"{BUILD}/rust/release/{{}}",))

POWERTOOLS = (PYTHON, TYPESCRIPT)
PEERS = (*POWERTOOLS, RUST)
CONTENDERS = (SETTLEHOOK, *PEERS)


def environment(aws: StandIn) -> dict[str, str]:
    """The same for all, and nothing is inherited: no real credential, proxy or bundle of roots gets in."""
    resources = {
        "TABLE": "bench",
        "BUCKET": "bench",
        "EVENTS_QUEUE_URL": f"{aws.url}/123456789012/events",
        "OUTPUT_QUEUE_URL": f"{aws.url}/123456789012/output",
    }
    return {
        **resources,
        **{f"SETTLEHOOK_{name}": value for name, value in resources.items()},
        **dict.fromkeys(("AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), aws.ca_file),
        "SETTLEHOOK_CONFIG": f"file:{HERE}/settlehook.toml",
        "WEBHOOK_SECRET": SECRET,
        "PYTHONPATH": f"{HERE}/peers/python",
        "HOME": "/nonexistent",
        "AWS_ENDPOINT_URL": aws.url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "bench",
        "AWS_SECRET_ACCESS_KEY": "bench",
        # A role's token is long, and every call signs it.
        "AWS_SESSION_TOKEN": "bench" * 200,
        "AWS_LAMBDA_FUNCTION_NAME": "bench",
        "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "1024",
        "AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand",
    }
