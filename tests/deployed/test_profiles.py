"""The template's other shapes."""

from pathlib import Path

from harness import aws, bank_entry, eventually, local_schema
from stacks import deploy


def test_localstack_profile_runs_on_function_urls_and_a_rule(ministack: str, project: Path) -> None:
    stack = deploy(ministack, project, "localstack", "--config-env", "localstack")
    resources = stack.aws("cloudformation").list_stack_resources(StackName=stack.name)["StackResourceSummaries"]
    assert not [each for each in resources if each["ResourceType"].split("::")[1] in ("ApiGatewayV2", "Scheduler")]

    assert [stack.post("bank-feed", bank_entry("evt_url")) for _ in range(2)] == [202, 202]
    assert stack.cli.decisions("evt_url", 2) == ["DUPLICATE", "NEW"]
    # Only the poller reads this queue.
    stack.aws("sqs").send_message(QueueUrl=stack.resource("OutputDlq"), MessageBody="{}")
    [letter] = eventually(lambda: stack.cli.rows("dead-letters list"), within_s=180)
    assert letter["queue"] == "output"


def test_a_restored_table_is_used_with_payouts_paused(ministack: str, project: Path) -> None:
    dynamodb = aws("dynamodb", ministack)
    dynamodb.create_table(TableName="from-backup", **local_schema()["table"])
    stack = deploy(
        ministack, project, "restored", "--parameter-overrides", "RestoredTable=from-backup PayoutsPaused=true"
    )

    payout = stack.cli.pay("paused")
    key = {"pk": {"S": f"payout#{payout}"}, "sk": {"S": "payout"}}
    assert "Item" in dynamodb.get_item(TableName="from-backup", Key=key)
    assert dynamodb.scan(TableName=stack.resource("Table"))["Count"] == 0

    eventually(lambda: stack.cli(f"payouts show {payout}").get("waiting_for") == "payouts to be resumed")
    assert stack.cli(f"payouts show {payout}")["state"] == "created"
    worker = stack.aws("lambda").get_function_configuration(FunctionName=stack.resource("WorkerFunction"))
    assert worker["Environment"]["Variables"]["SETTLEHOOK_DEPLOYMENT"] == "000000000000/us-east-1/restored"
