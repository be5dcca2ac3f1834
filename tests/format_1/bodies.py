"""The webhooks of the fixture. They are text, since a number's own digits matter."""

import base64
import hashlib
import json
import subprocess
import time
from pathlib import Path

from driver import Request

VECTORS = Path(__file__).parent.parent / "vectors"

# Each of these sources gets its provider's valid vectors.
FROM_VECTORS = """adyen adyen-platform airwallex cashfree-payouts checkout column dwolla flutterwave github gocardless
    increase increase-legacy modern-treasury paystack razorpay revolut square standard-webhooks stripe"""

MORE = {
    "adyen": [
        """{"live": "false", "notificationItems": [{"NotificationRequestItem": {"eventCode": "REPORT_AVAILABLE",
        "amount": {"currency": "EUR", "value": 0}, "eventDate": "2027-01-02T03:10:00+01:00", "success": "true",
        "merchantAccountCode": "ShopA", "merchantReference": "", "pspReference": "settlement_batch_12.csv",
        "reason": "https://reports.example/ShopA/settlement_batch_12.csv"}}]}"""
    ],
    "adyen-platform": [
        """{"type": "balancePlatform.accountHolder.updated", "environment": "test", "timestamp": "2027-01-02T03:10:00Z",
        "data": {"balancePlatform": "Example", "accountHolder": {"id": "AH01", "status": "active"}}}"""
    ],
    "cashfree-payouts": [
        """{"type": "LOW_BALANCE_ALERT", "event_time": "2027-01-02T08:40:00", "data": {"current_balance": 100.10}}"""
    ],
    "flutterwave-v3": [
        """{"event": "transfer.completed", "event.type": "Transfer", "data": {"id": 8800001, "amount": 5150.50,
        "fee": 26.875, "currency": "NGN", "status": "SUCCESSFUL", "reference": "inv-77"}}"""
    ],
    "github": ["""{"action": "created", "sponsorship": {"tier": {"price": 5.50}, "ratio": 1e-3}}"""],
    "paystack": [
        """{"event": "charge.success", "data": {"id": 4099260516, "amount": 40333, "currency": "NGN", "fees": 10283,
        "status": "success", "reference": "re4lyvq3s3", "updatedAt": "2027-01-02T09:15:02.000Z"}}"""
    ],
    "razorpay": [
        """{"entity": "event", "account_id": "acc_1", "event": "payout.updated", "contains": ["payout"],
        "payload": {"payout": {"entity": {"id": "pout_1", "entity": "payout", "amount": 5000, "currency": "INR",
        "status": "processing", "utr": null, "status_details": {"reason": "payout_bank_processing"},
        "created_at": 1798890000}}}, "created_at": 1798890000}"""
    ],
    "revolut": [
        """{"event": "TransactionCreated", "timestamp": "2027-01-02T09:15:02.120Z", "data": {"id": "63d2a8bd",
        "type": "transfer", "state": "pending", "request_id": "inv-8",
        "legs": [{"amount": -10.50, "currency": "GBP"}]}}"""
    ],
    "svix": ["""{"type": "invoice.paid", "data": {"id": "in_1", "amount": 19.90}}"""],
    "with-id": [
        """{"id": "pay_1", "type": "paid", "amount": 12.50, "attempt": 1}""",
        """{"id": 20270102133700000001, "type": "paid", "amount": 12.50}""",
        """{"id": 98765432109876543210, "type": "paid", "amount": 0.1234567890123456789}""",
        """{"id": 42, "type": "paid", "amount": 100.00}""",
    ],
    "without-id": [
        """{"type": "paid", "amount": 12.50, "payer": 98765432109876543210, "attempt": 1}""",
        "status=paid&amount=12.50",
    ],
}

ERASED = """{"event": "created", "data": {"id": "erase-me", "object": "counterparty", "name": "A. Person",
    "updated_at": "2027-01-02T09:00:00Z"}}"""

# These are still on the events queue.
QUEUED = {
    "revolut": """{"event": "TransactionStateChanged", "timestamp": "2027-01-02T09:16:00.000Z",
        "data": {"id": "63d2a8bd", "request_id": "inv-8", "old_state": "pending", "new_state": "declined"}}""",
    "with-id": """{"id": 30270102133700000001, "type": "paid", "amount": 7.10}""",
}

WISE = [
    """{"event_type": "transfers#state-change", "data": {"resource": {"type": "transfer", "id": 1100001},
    "current_state": "outgoing_payment_sent", "previous_state": "processing", "occurred_at": "2027-01-02T09:00:00Z"},
    "subscription_id": "97a13d89-db00-4e95-9bf1-de08928a5cec", "sent_at": "2027-01-02T09:00:01Z"}""",
    """{"event_type": "balances#credit", "data": {"resource": {"type": "balance-account", "id": 111}, "amount": 1.20,
    "currency": "EUR", "post_transaction_balance_amount": 2300.00, "occurred_at": "2027-01-02T09:00:00Z"},
    "subscription_id": "97a13d89-db00-4e95-9bf1-de08928a5cec", "sent_at": "2027-01-02T09:00:01Z"}""",
]

PLAID = [
    """{"webhook_type": "TRANSFER", "webhook_code": "TRANSFER_EVENTS_UPDATE", "environment": "sandbox"}""",
    """{"webhook_type": "PAYMENT_INITIATION", "webhook_code": "PAYMENT_STATUS_UPDATE", "payment_id": "payment-1",
    "new_payment_status": "PAYMENT_STATUS_EXECUTED", "timestamp": "2027-01-02T09:00:00.000Z"}""",
]


def from_vectors(provider: str) -> list[str]:
    cases = json.loads((VECTORS / f"{provider.replace('-', '_')}.json").read_text())
    bodies = (base64.b64decode(case["body_base64"]).decode() for case in cases if case["valid"])
    return list(dict.fromkeys(bodies))


def entry(event_id: str, amount: str = "1250.005", **more: object) -> str:
    fields = {"event_id": event_id, "account_id": "ACC-1", "amount": amount, "posted_at": "2026-07-15T14:03:00+00:00"}
    return json.dumps(fields | more)


def openssl(*arguments: str | Path, given: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *arguments], input=given, check=True, capture_output=True).stdout


def base64url(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


class PrivateKeys:
    """Throw-away keys for Wise and Plaid. Only their public halves go into `secrets`."""

    def __init__(self, folder: Path, secrets: Path) -> None:
        self.rsa, self.curve = folder / "rsa.pem", folder / "curve.pem"
        self.rsa.write_bytes(openssl("genrsa", "2048"))
        self.curve.write_bytes(openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout"))
        (secrets / "wise-key").write_bytes(openssl("pkey", "-in", self.rsa, "-pubout"))
        point = openssl("pkey", "-in", self.curve, "-pubout", "-outform", "DER")[-64:]
        key = {"kid": "one", "kty": "EC", "crv": "P-256", "x": base64url(point[:32]), "y": base64url(point[32:])}
        (secrets / "plaid-keys").write_text(json.dumps({"keys": [key]}))

    def wise(self, body: bytes) -> Request:
        signature = openssl("dgst", "-sha256", "-sign", self.rsa, given=body)
        return {"x-signature-sha256": base64.b64encode(signature).decode()}, body

    def plaid(self, body: bytes) -> Request:
        claims = {"iat": int(time.time()), "request_body_sha256": hashlib.sha256(body).hexdigest()}
        signed = ".".join(base64url(json.dumps(part).encode()) for part in ({"alg": "ES256", "kid": "one"}, claims))
        der = openssl("dgst", "-sha256", "-sign", self.curve, given=signed.encode())
        # DER holds two integers, each after a tag and a length. A JWS wants them bare, at 32 bytes each.
        first_ends = 4 + der[3]
        signature = b"".join(int.from_bytes(part).to_bytes(32) for part in (der[4:first_ends], der[first_ends + 2 :]))
        return {"plaid-verification": f"{signed}.{base64url(signature)}"}, body
