"""Deploys the built template into ministack with `sam deploy`."""

import io
import json
import urllib.request
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness import CLI, Operator, aws, environment, eventually, post, run, signed, tool

SECRET = "a-webhook-secret"


@dataclass
class Stack:
    endpoint: str
    name: str
    outputs: dict[str, str]
    cli: Operator

    def aws(self, service: str) -> Any:
        return aws(service, self.endpoint)

    def resource(self, logical_id: str) -> str:
        found = self.aws("cloudformation").describe_stack_resource(StackName=self.name, LogicalResourceId=logical_id)
        return str(found["StackResourceDetail"]["PhysicalResourceId"])

    def put_secret(self, name: str, value: str = SECRET) -> None:
        """As `ssm:NAME` finds it."""
        path = name if name.startswith("/") else f"/settlehook/{self.name}/{name}"
        self.aws("ssm").put_parameter(Name=path, Value=value, Type="SecureString", Overwrite=True)

    def post(self, source: str, body: str, secret: str = SECRET) -> int:
        return post(f"{by_path(self.endpoint, self.outputs['WebhookUrl'])}/{source}", body, signed(body, secret))[0]

    def take(self, queue: str = "Output") -> list[Any]:
        """Empties the queue. Waits for its first event."""
        sqs, url = self.aws("sqs"), self.outputs[f"{queue}QueueUrl"]

        def receive() -> Any:
            return sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=2).get("Messages")

        events, messages = [], eventually(receive)
        while messages:
            for message in messages:
                events.append(json.loads(message["Body"]))
                sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
            messages = receive()
        return events


def by_path(endpoint: str, url: str) -> str:
    """ministack's form of an HTTP API's or a Function URL's address that needs no DNS."""
    parts = urlsplit(url)
    name, service = parts.netloc.split(".")[:2]
    stage = "/$default" if service == "execute-api" else ""
    return f"{endpoint}/_aws/{service}/{name}{stage}{parts.path}".rstrip("/")


def deploy(endpoint: str, project: Path, name: str, *options: str, built: Path | None = None) -> Stack:
    # ministack mounts no layer without Docker, so the deployed one is unpacked in a folder that stands in for /opt.
    # That path is the only change to the template.
    opt, built = project / f"opt-{name}", built or project / ".aws-sam/build/template.yaml"
    template = built.with_name(f"{name}.yaml")
    template.write_text(built.read_text().replace("file:/opt/", f"file:{opt}/"))
    env, config = environment(endpoint), project / "samconfig.toml"
    where = ["--template", template, "--config-file", config, "--stack-name", name]
    run(tool("sam"), "deploy", *where, "--no-confirm-changeset", *options, env=env, cwd=project)

    described = aws("cloudformation", endpoint).describe_stacks(StackName=name)["Stacks"][0]
    outputs = {output["OutputKey"]: output["OutputValue"] for output in described["Outputs"]}
    key = json.loads(run(CLI, *outputs["BootstrapCommand"].split()[1:], "--json", env=env))["key"]
    stack = Stack(endpoint, name, outputs, Operator(by_path(endpoint, outputs["ApiUrl"]), key))

    functions = stack.aws("lambda")
    [layer] = functions.get_function_configuration(FunctionName=stack.resource("IngestFunction"))["Layers"]
    location = urlsplit(functions.get_layer_version_by_arn(Arn=layer["Arn"])["Content"]["Location"])
    with urllib.request.urlopen(f"{endpoint}{location.path}") as content:
        zipfile.ZipFile(io.BytesIO(content.read())).extractall(opt)
    stack.put_secret("bank-feed-secret")
    stack.put_secret("stripe-api-key", "sk_test_sandbox")
    return stack
