"""Deposits and pays out through a client from openapi-python-client, against `settlehook dev --sandbox`."""

import os
import time

from settlehook_client import AuthenticatedClient
from settlehook_client.api.accounts import post_accounts_id_deposits
from settlehook_client.api.payouts import get_payouts_id, post_payouts
from settlehook_client.models import (
    Channel,
    Deposited,
    Error,
    ErrorCode,
    Payout,
    PayoutDetail,
    PayoutState,
    PayoutSucceededEvent,
    PostAccountsIdDepositsBody,
    PostPayoutsBody,
    PostPayoutsBodyBeneficiary,
)


def wait_for_success(client: AuthenticatedClient) -> PayoutSucceededEvent:
    """Reads the local stack's output queue. On AWS these are the bodies of SQS messages."""
    while True:
        for message in client.get_httpx_client().post("/local/output").raise_for_status().json()["data"]:
            if message["type"] == "payout.succeeded":
                return PayoutSucceededEvent.from_dict(message)
        time.sleep(0.1)


def main() -> None:
    client = AuthenticatedClient(os.environ["SETTLEHOOK_URL"], token=os.environ["SETTLEHOOK_API_KEY"])
    terms = PostPayoutsBody(
        reference="invoice-1",
        account="seller",
        source="stripe",
        amount="40.00",
        currency="USD",
        beneficiary=PostPayoutsBodyBeneficiary.from_dict({"destination": "ba_1"}),
    )
    refusal = post_payouts.sync(client=client, body=terms, idempotency_key="payout-1")
    assert isinstance(refusal, Error) and refusal.error is ErrorCode.INSUFFICIENT_FUNDS, refusal

    money = PostAccountsIdDepositsBody(amount="100.00", currency="USD")
    deposit = post_accounts_id_deposits.sync("seller", client=client, body=money, idempotency_key="deposit-1")
    assert isinstance(deposit, Deposited), deposit

    payout = post_payouts.sync(client=client, body=terms, idempotency_key="payout-1")
    assert isinstance(payout, Payout), payout

    event = wait_for_success(client)
    assert (event.data.id, event.data.amount) == (payout.id, "40.00"), event
    assert event.data.state is PayoutState.SUCCEEDED, event

    detail = get_payouts_id.sync(payout.id, client=client)
    assert isinstance(detail, PayoutDetail) and detail.state is PayoutState.SUCCEEDED, detail
    assert Channel.SUBMIT in [observation.channel for observation in detail.observations], detail


if __name__ == "__main__":
    main()
