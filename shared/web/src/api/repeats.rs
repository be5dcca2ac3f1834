//! `Idempotency-Key` on each POST whose handler does not write the record in its own transaction.
//!
//! A try *claims* the key, runs the handler, and stores the answer, sealed because it may hold a secret. A repeat waits
//! for that answer. If the try dies, its claim lapses and the next one runs the handler again with the claim's
//! [`Seed`], so that it finds whatever the first had made.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::{MatchedPath, Request};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use engine::idempotency::{self, Idempotent, Seed};
use engine::{Stack, sealing};
use http::header::CONTENT_TYPE;
use http::request::Parts;
use jiff::Timestamp;
use platform::store::{Condition, Item, Write};
use rules::error::OrTransient;
use rules::time::DAY;
use rules::wire::header;
use rules::{Code, Result};
use serde::{Deserialize, Serialize};

use super::answer::mark_replay;
use super::caller::Caller;
use super::extract::whole_body;
use super::fingerprint;

/// No longer than a job is kept, so that a retry always finds the job that it made.
const LIFE: Duration = Duration::from_secs(7 * DAY.as_secs());
/// A running try renews its lease, so this is only how long a dead one holds up the next.
const LEASE: Duration = Duration::from_secs(6);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// Leaves time, within the API's 30 seconds, to run the handler afterwards.
const WAIT_FOR: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Serialize, Deserialize)]
struct Claim {
    request: String,
    seed: Seed,
    state: State,
    expires_at: Timestamp,
    version: u64,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Running {
        by: String,
        until: Timestamp,
    },
    /// The try ended in a fault, and may have taken effect.
    Interrupted,
    /// The key is free again.
    Refused,
    Answered(Head),
}

/// An answer, less its body, which is the item's.
#[derive(Clone, Serialize, Deserialize)]
struct Head {
    status: u16,
    content_type: String,
}

enum Turn {
    Run(Claim),
    Replay(Response),
}

/// One try at a call that has a key.
struct Try<'a> {
    stack: &'a Stack,
    call: Idempotent,
    id: String,
}

pub async fn run(stack: &Stack, caller: &Caller, request: Request, next: Next) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let body = whole_body(body).await?;
    let call = identify(caller, &parts, &body).await?;
    let this = Try { stack, call, id: stack.host.random_id() };
    let claim = match this.take_turn().await? {
        Turn::Run(claim) => claim,
        Turn::Replay(response) => return Ok(response),
    };
    let response = tokio::select! {
        biased;
        response = claim.seed.clone().during(next.run(Request::from_parts(parts, body.into()))) => response,
        never = this.keep_renewing(&claim) => match never {},
    };
    let (head, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.or_transient("reading an answer")?;
    // The work is done, and its caller must hear so.
    if let Err(error) = this.finish(claim, &head, &body).await {
        stack.host.warn(&this.call.record.pk, &error);
    }
    Ok(Response::from_parts(head, body.into()))
}

/// A client's keys may repeat each other's calls. A staff key is one person, and its answers are that person's alone.
async fn identify(caller: &Caller, parts: &Parts, body: &Bytes) -> Result<Idempotent> {
    let route = parts.extensions.get().map_or(parts.uri.path(), MatchedPath::as_str);
    let person = caller.role.is_staff().then_some(&caller.actor.id);
    caller.must_be_idempotent(route, &(caller.role, person, fingerprint::of(parts, body).await))
}

impl Try<'_> {
    fn running(&self) -> State {
        State::Running { by: self.id.clone(), until: self.stack.host.now() + LEASE }
    }

    fn item(&self, claim: &Claim) -> Item {
        Item::new(&self.call.record, claim).versioned(claim.version).expiring(Some(claim.expires_at))
    }

    async fn put(&self, item: Item, over_version: u64) -> Result<bool> {
        Ok(self.stack.store.write(&[Write::Put(item, Condition::Version(over_version))]).await?.is_written())
    }

    async fn take_turn(&self) -> Result<Turn> {
        let host = &self.stack.host;
        let deadline = host.now() + WAIT_FOR;
        while host.now() < deadline {
            if let Some(turn) = self.look().await? {
                return Ok(turn);
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Err(Code::Unavailable.because("a call with this Idempotency-Key is still running; repeat it for its answer"))
    }

    /// `None` while another try has the key.
    async fn look(&self) -> Result<Option<Turn>> {
        let now = self.stack.host.now();
        let Some(item) = self.stack.store.get(&self.call.record).await? else {
            return self.claim(self.first_claim(0)).await;
        };
        let stored: Claim = item.doc()?;
        match &stored.state {
            _ if stored.expires_at <= now => self.claim(self.first_claim(stored.version)).await,
            State::Refused => self.claim(self.first_claim(stored.version)).await,
            // Our own write, whose reply was lost.
            State::Running { by, .. } if *by == self.id => Ok(Some(Turn::Run(stored))),
            // Even another request waits, since this one may yet be refused.
            State::Running { until, .. } if now < *until => Ok(None),
            _ if stored.request != self.call.request => Err(idempotency::conflict()),
            State::Answered(head) => Ok(Some(Turn::Replay(self.replay(head, &item).await?))),
            State::Running { .. } | State::Interrupted => {
                self.claim(Claim { seed: stored.seed.for_retry(), state: self.running(), ..stored }).await
            }
        }
    }

    fn first_claim(&self, version: u64) -> Claim {
        Claim {
            request: self.call.request.clone(),
            seed: Seed::new(&self.stack.host),
            state: self.running(),
            expires_at: self.stack.host.now() + LIFE,
            version,
        }
    }

    async fn claim(&self, mut claim: Claim) -> Result<Option<Turn>> {
        let unchanged = claim.version;
        claim.version += 1;
        Ok(self.put(self.item(&claim), unchanged).await?.then_some(Turn::Run(claim)))
    }

    async fn keep_renewing(&self, claim: &Claim) -> Infallible {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let renewed = Claim { state: self.running(), ..claim.clone() };
            if let Err(error) = self.put(self.item(&renewed), claim.version).await {
                self.stack.host.warn(&self.call.record.pk, &error);
            }
        }
    }

    /// If another try has taken the claim over, the answer is that one's to store.
    async fn finish(&self, mut claim: Claim, head: &http::response::Parts, body: &[u8]) -> Result<()> {
        let unchanged = claim.version;
        claim.version += 1;
        claim.state = state_after(head, &claim.seed);
        let mut item = self.item(&claim);
        if let State::Answered(_) = claim.state {
            let sealed = sealing::seal_bytes(self.stack, &self.call.record.pk, body).await?;
            item = item.with_body(&*self.stack.blobs, sealed.into(), Some(LIFE)).await?;
        }
        self.put(item, unchanged).await.map(drop)
    }

    async fn replay(&self, head: &Head, item: &Item) -> Result<Response> {
        let sealed = item.body(&*self.stack.blobs).await?;
        let lost = "the call with this Idempotency-Key succeeded, but its answer was sealed under another sealing key";
        let body = sealing::open_bytes(self.stack, &self.call.record.pk, sealed.into()).await?;
        let body = body.ok_or_else(|| Code::InvalidState.because(lost))?;
        let status = http::StatusCode::from_u16(head.status).or_transient("reading a stored answer")?;
        Ok(mark_replay((status, [(CONTENT_TYPE, &head.content_type)], body).into_response()))
    }
}

fn state_after(answer: &http::response::Parts, seed: &Seed) -> State {
    if answer.status.is_success() {
        let content_type = header(&answer.headers, CONTENT_TYPE.as_str()).unwrap_or_default().into();
        return State::Answered(Head { status: answer.status.as_u16(), content_type });
    }
    // A refusal speaks for its own try only: an earlier one may have taken effect.
    let is_refusal =
        answer.extensions.get::<Code>().is_some_and(|code| !matches!(code, Code::Unavailable | Code::CorruptRecord));
    if is_refusal && !seed.is_retry { State::Refused } else { State::Interrupted }
}
