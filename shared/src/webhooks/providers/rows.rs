//! One row for each named provider. To add one: its name, its row, its vectors and its line in docs/providers.md.

use crate::webhooks::layout::{Field, Identity, Layout, Lookalikes, Stated};
use crate::webhooks::schemes::hmac::TimeFormat::{Milliseconds, Rfc3339, Seconds, Unchecked};
use crate::webhooks::schemes::hmac::{Algorithm, Encoding, Hmac, TimeIn};
use crate::webhooks::schemes::{Scheme, paypal, standard};

pub const NAMES: [&str; 27] = [
    "adyen",
    "adyen-platform",
    "airwallex",
    "bank-feed",
    "cashfree-payouts",
    "checkout",
    "column",
    "dwolla",
    "flutterwave",
    "flutterwave-v3",
    "github",
    "gocardless",
    "increase",
    "increase-legacy",
    "modern-treasury",
    "paypal",
    "paystack",
    "plaid",
    "razorpay",
    "revolut",
    "square",
    "standard-webhooks",
    "standard-webhooks-v2a",
    "stripe",
    "svix",
    "truelayer",
    "wise",
];

/// Fields are written with spaces between them.
fn fields(parent: &str, specs: &str) -> Vec<Field> {
    specs.split_whitespace().map(|spec| format!("{parent}{spec}").as_str().into()).collect()
}

fn by_id(id: &str, kind: &str) -> Layout {
    Layout { identity: Identity::Id(id.into()), kind: fields("", kind), ..Layout::default() }
}

fn by_fields(required: &str, optional: &str, kind: &str) -> Layout {
    let identity = Identity::Composed { required: fields("", required), optional: fields("", optional) };
    Layout { identity, kind: fields("", kind), ..Layout::default() }
}

impl Layout {
    fn stating(mut self, parent: &str, business: &str) -> Self {
        self.business.extend(fields(parent, business));
        self
    }

    fn delivered_with(self, delivery_fields: &'static [&'static str]) -> Self {
        Self { delivery_fields, ..self }
    }

    fn alike_unless(self, unless: &str, kinds: &'static [&'static str]) -> Self {
        Self { lookalikes: Some(Lookalikes { unless: fields("", unless), kinds }), ..self }
    }

    fn keeping(self, kept_headers: &'static [&'static str]) -> Self {
        Self { kept_headers, ..self }
    }
}

pub fn row(name: &str, feed_algorithm: Algorithm) -> Option<(Scheme, Layout)> {
    const USUAL: &str = "/id /amount /currency /status";
    const DOTTED: &str = "{timestamp}.{body}";
    let (hmac, of_body) = (Scheme::Hmac, Hmac::of_body);
    let header = |name: &str| TimeIn::Header(name.into());
    let t_and_v1 = |name, format| of_body(name).prefixed("v1=").timed(DOTTED, TimeIn::Item("t=".into()), format);
    let standard_layout = || by_id(&format!("header:{}", standard::ID_HEADER), "/type");
    let increase_layout = || by_id("/id", "/category").stating("", "/associated_object_id");
    Some(match name {
        "adyen" => {
            let item = |specs: &str| specs.replace('@', "/NotificationRequestItem/");
            // `success` is part of the identity, so that a changed outcome is a new event.
            let layout = by_fields(&item("@eventCode @pspReference @success"), "", &item("@eventCode"))
                .stating("", &item("@amount/value @amount/currency @merchantReference @originalReference"));
            (Scheme::AdyenItems, Layout { batch: Some("notificationItems"), stated: Stated::AdyenSignedText, ..layout })
        }
        "adyen-platform" => (
            hmac(Hmac { key_encoding: Some(Encoding::Hex), ..of_body("hmacsignature").base64() }),
            Layout {
                sequence: Some(("/data/id".into(), "/data/sequenceNumber".into())),
                ..by_fields("/type /data/id /data/sequenceNumber", "", "/type")
                    .stating("/data", USUAL)
                    .delivered_with(&["timestamp"])
            },
        ),
        "airwallex" => (
            hmac(of_body("x-signature").timed("{timestamp}{body}", header("x-timestamp"), Milliseconds)),
            by_id("/id", "/name")
                .stating("/data", USUAL)
                .stating("/data", "/transfer_amount /transfer_currency")
                .stating("/data/object", USUAL),
        ),
        "bank-feed" => (
            hmac(Hmac {
                algorithm: feed_algorithm,
                ..of_body("x-signature").timed(DOTTED, header("x-timestamp"), Seconds)
            }),
            Layout { identity: Identity::BankFeed, ..Layout::default() }.delivered_with(&["timestamp"]),
        ),
        "cashfree-payouts" => (
            hmac(of_body("x-webhook-signature").base64().timed(
                "{timestamp}{body}",
                header("x-webhook-timestamp"),
                Unchecked,
            )),
            by_fields("/type /data/cf_transfer_id /data/status_code", "", "/type")
                .stating("/data", "/transfer_id /transfer_amount /status"),
        ),
        "checkout" => (hmac(of_body("cko-signature")), by_id("/id", "/type").stating("/data", USUAL)),
        "column" => (
            hmac(of_body("column-signature")),
            by_id("/id", "/type").stating("/data", "/id /amount /currency_code /status"),
        ),
        "dwolla" => (hmac(of_body("x-request-signature-sha-256")), by_id("/id", "/topic").stating("", "/resourceId")),
        "flutterwave" => (
            hmac(of_body("flutterwave-signature").base64()),
            by_id("/webhook_id|/id", "/type")
                .stating("/data", USUAL)
                .stating("/data", "/destination_currency")
                .delivered_with(&["timestamp"]),
        ),
        "flutterwave-v3" => (
            Scheme::SharedSecret("verif-hash"),
            Layout { is_unsigned: true, ..by_fields("/event /data/id /data/status", "", "/event|/event.type") }
                .stating("/data", USUAL),
        ),
        "github" => (
            hmac(of_body("x-hub-signature-256").prefixed("sha256=")),
            Layout { kind: fields("", "header:x-github-event /action"), ..Layout::default() }
                .keeping(&["x-github-delivery"]),
        ),
        "gocardless" => (
            hmac(of_body("webhook-signature")),
            Layout {
                batch: Some("events"),
                ..by_id("/id", "/resource_type /action").stating("", "/links /details/cause")
            },
        ),
        "increase" => (hmac(Hmac { key_encoding: None, ..standard::scheme() }), increase_layout()),
        "increase-legacy" => (hmac(t_and_v1("increase-webhook-signature", Rfc3339)), increase_layout()),
        "modern-treasury" => (
            hmac(of_body("x-signature")),
            by_fields("/event /data/id /data/updated_at", "/data/status", "/data/object /event")
                .stating("/data", USUAL)
                .keeping(&["x-webhook-id", "x-event-id"]),
        ),
        "paypal" => (
            Scheme::PayPal,
            Layout {
                bound_header: Some(paypal::TRANSMISSION_ID),
                ..by_id("/id", "/event_type")
                    .stating("/resource", "/id /amount/value /amount/total /status")
                    .stating("/resource", "/payout_item_id /payout_item/amount /transaction_status")
                    .delivered_with(&["links", "status", "transmissions"])
            },
        ),
        "paystack" => (
            hmac(Hmac { algorithm: Algorithm::Sha512, ..of_body("x-paystack-signature") }),
            by_fields("/event /data/id", "/data/updated_at|/data/updatedAt", "/event")
                .stating("/data", USUAL)
                .alike_unless(
                    "/data/id /data/reference /data/refund_reference /data/transfer_code",
                    &["charge.dispute.remind"],
                ),
        ),
        "plaid" => (
            Scheme::Plaid,
            Layout {
                identity: Identity::ContentSinceFormat2,
                kind: fields("", "/webhook_type /webhook_code"),
                ..Layout::default()
            }
            .alike_unless("/timestamp /transfer_id", &[]),
        ),
        "razorpay" => (
            hmac(of_body("x-razorpay-signature")),
            by_fields(
                "/event /payload/*/entity/id",
                "/payload/*/entity/status /payload/*/entity/utr /created_at",
                "/event",
            )
            .stating("/payload/*/entity", USUAL)
            .keeping(&["x-razorpay-event-id"]),
        ),
        "revolut" => (
            hmac(of_body("revolut-signature").prefixed("v1=").timed(
                "v1.{timestamp}.{body}",
                header("revolut-request-timestamp"),
                Milliseconds,
            )),
            by_fields("/event /data/id", "/data/new_state", "/event").stating("/data", "/old_state /state /request_id"),
        ),
        "square" => (
            hmac(Hmac { signed: "{url}{body}".into(), ..of_body("x-square-hmacsha256-signature").base64() }),
            by_id("/event_id", "/type").stating("/data", "/id /object/*/status /object/*/amount_money"),
        ),
        "standard-webhooks" | "svix" => (Scheme::Standard(standard::scheme()), standard_layout()),
        "standard-webhooks-v2a" => (Scheme::StandardV2a, standard_layout()),
        "stripe" => (
            hmac(t_and_v1("stripe-signature", Seconds)),
            Layout { mixes_modes: true, ..by_id("/id", "/type") }
                .stating("/data/object", USUAL)
                .stating("", "/related_object/id")
                .delivered_with(&[
                    "/data/object/hosted_invoice_url",
                    "/data/object/invoice_pdf",
                    "/data/object/receipt_url",
                ]),
        ),
        "truelayer" => (
            Scheme::TrueLayer,
            by_id("/event_id", "/type|/event_type")
                .stating("", "/payout_id /payment_id /refund_id /amount_in_minor /currency"),
        ),
        "wise" => (
            Scheme::Wise,
            by_fields(
                "/event_type /data/resource/id|/data/transfer_id /data/occurred_at",
                "/data/current_state /data/amount /data/post_transaction_balance_amount",
                "/event_type",
            )
            .stating("/data", "/previous_state /currency /failure_reason_code /resource/refund_amount")
            .delivered_with(&["schema_version", "subscription_id"])
            .keeping(&["x-delivery-id"]),
        ),
        _ => return None,
    })
}
