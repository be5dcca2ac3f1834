//! `settlehook demo --serve`: a few days of traffic and trouble through the real stack, so that the console has
//! something on every page.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Context;
use axum::Router;
use axum::routing::post;
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use shared::platform::host::Clock;
use shared::platform::secrets::{CACHED, ExposeSecret};

use super::demo::{eventually, post_entry};
use super::remote::Remote;
use super::{Exit, dev, jobs};
use crate::client::Client;
use crate::local::server::{self, Running};
use crate::sandbox::script::{Outcome, Told, Webhooks};
use crate::screen::{items, say, text};

pub const MORE_SETTINGS: &str = r#"
    [sources.razorpay]
    provider = "razorpay"
    secrets = ["ssm:razorpay"]
    payouts = { api_key = "ssm:razorpay-key", account_number = "7878780080316316", poll_schedule_s = [1, 3600] }

    [deliveries]
    allow_networks = ["127.0.0.0/8"]
"#;

/// Runs this many hours behind, so that what the demo makes has an age.
pub struct Behind(AtomicI64);

impl Default for Behind {
    fn default() -> Self {
        Self(72.into())
    }
}

impl Clock for Behind {
    fn now(&self) -> Timestamp {
        Timestamp::now() - SignedDuration::from_hours(self.0.load(Ordering::Relaxed))
    }
}

pub async fn serve(mut running: Running, client: Client, clock: &Behind) -> Exit {
    say("\n4. That was three days ago by this stack's clock. Playing the days since…");
    let (listener, receiver) = server::bind(SocketAddr::from(([127, 0, 0, 1], 0))).await?;
    let (up, down) = (post(async || StatusCode::OK), post(async || StatusCode::SERVICE_UNAVAILABLE));
    running.tasks.spawn(server::serve(listener, Router::new().route("/orders", up).route("/alerts", down)));
    let scene = Scene { running: &running, api: Remote { client, json: false } };
    scene.play(&receiver, clock).await?;

    say(format!("\nConsole: {}/console", running.url));
    for (label, name) in [("Key", "on-call"), ("Second key, to approve with", "finance")] {
        let made = scene.api.post("/v1/keys", json!({"client": "default", "role": "operator", "name": name})).await?;
        say(format!("{label}: {}", text(&made["key"])));
    }
    say("Ctrl-C stops the stack and deletes its data.");
    dev::until_stopped(&mut running).await
}

struct Scene<'a> {
    running: &'a Running,
    api: Remote,
}

impl Scene<'_> {
    async fn play(&self, receiver: &str, clock: &Behind) -> anyhow::Result<()> {
        for (path, events, description) in
            [("orders", "payout.*", "Order service"), ("alerts", "payout.review", "Pager")]
        {
            let endpoint = json!({"url": format!("{receiver}/{path}"), "events": [events], "description": description});
            self.api.post("/v1/endpoints", endpoint).await?;
        }
        for (amount, currency) in [("50000", "USD"), ("900000", "INR")] {
            self.api
                .post_once("/v1/accounts/seller-2/deposits", json!({"amount": amount, "currency": currency}), currency)
                .await?;
        }
        self.pay("stripe", "invoice-2041", "4820.00", Outcome::Stuck).await?;

        clock.0.store(5, Ordering::Relaxed);
        self.pay("stripe", "invoice-2057", "1250.00", Outcome::Paid).await?;
        self.pay("stripe", "invoice-2058", "310.40", Outcome::Failed).await?;
        self.pay("razorpay", "vendor-0931", "184500.00", Outcome::Stuck).await?;
        let short = self.pay("stripe", "invoice-2063", "7600.00", Outcome::Stuck).await?;
        self.running.sandboxes["stripe"].change(&text(&short["provider_payout_id"]), |booked| {
            (booked.amount, booked.status) = (750_000, Some("paid".into()))
        });
        self.until(&format!("/v1/payouts/{}", text(&short["id"])), |payout| payout["state"] == "review").await?;

        clock.0.store(0, Ordering::Relaxed);
        self.pay("razorpay", "vendor-0944", "62000.00", Outcome::Paid).await?;
        self.pay("stripe", "invoice-2070", "2199.99", Outcome::Stuck).await?;
        self.bank_feed().await?;
        self.reconcile().await
    }

    async fn until(&self, path: &str, is_done: impl Fn(&Value) -> bool) -> anyhow::Result<Value> {
        eventually(path, async || Ok(Some(self.api.get(path, Value::Null).await?).filter(&is_done))).await
    }

    /// Returns the payout once it has gone as far as `outcome` takes it.
    async fn pay(&self, source: &str, reference: &str, amount: &str, outcome: Outcome) -> anyhow::Result<Value> {
        let webhooks = if outcome == Outcome::Paid { Webhooks::Repeat } else { Webhooks::Deliver };
        let told = Told { outcome: Some(outcome), webhooks: Some(webhooks), step_ms: Some(100), ..Told::default() };
        self.running.sandboxes[source].tell(told);
        let (currency, beneficiary) = match source {
            "razorpay" => ("INR", json!({"fund_account_id": "fa_vendor"})),
            _ => ("USD", json!({"destination": "ba_seller"})),
        };
        let terms = json!({"reference": reference, "account": "seller-2", "source": source, "amount": amount, "currency": currency, "beneficiary": beneficiary});
        let path = format!("/v1/payouts/{}", text(&self.api.post_once("/v1/payouts", terms, reference).await?["id"]));
        let has_ended = |payout: &Value| payout["funds"] != "reserved";
        self.until(&path, |payout| has_ended(payout) || outcome == Outcome::Stuck && payout["state"] == "pending").await
    }

    /// Entries, some of them retried; one that comes back with another amount; and one whose time has no offset.
    async fn bank_feed(&self) -> anyhow::Result<()> {
        let stack = &self.running.stack;
        let secret = stack.secrets.get(&stack.settings.source("bank-feed")?.secrets[0], CACHED).await?;
        let entry = |number: u32| {
            let amount = format!("{}.{:02}", number * 7919 % 5000, number * 37 % 100);
            json!({"event_id": format!("evt_{}", 7000 + number), "account_id": "ACC-1042", "amount": amount, "currency": "USD", "posted_at": "2026-07-15T14:03:00+00:00"})
        };
        let (mut conflicting, mut naive) = (entry(1), entry(99));
        (conflicting["amount"], naive["posted_at"]) = ("1.00".into(), "2026-07-15T14:03:00".into());
        for entry in (1..=24).chain(2..=5).map(entry).chain([conflicting, naive]) {
            post_entry(self.running, secret.expose_secret(), &entry).await?;
        }
        self.until("/v1/dead-letters", |letters| items(&letters["data"]).len() == 2).await.map(drop)
    }

    /// A report that confirms one payout, and has a line that is none of ours.
    async fn reconcile(&self) -> anyhow::Result<()> {
        let (today, path) = (Timestamp::now().strftime("%F"), self.running.data.folder.join("stripe-payouts.csv"));
        let report = format!(
            "provider_payout_id,reference,amount,currency,status,date\n\
            ,invoice-2057,1250.00,USD,paid,{today}\n\
            po_1QhX8sManual,manual-17,980.00,USD,paid,{today}\n"
        );
        std::fs::write(&path, report).context("cannot write the demo's report")?;
        let job =
            jobs::submit(&self.api, json!({"kind": "reconcile", "params": {"source": "stripe"}}), &[path]).await?;
        self.until(&text(&job["status_url"]), |job| job["status"] == "completed").await.map(drop)
    }
}
