//! Erasing what a claim holds of its payload. The claim still stands, so a later copy is still a duplicate.

use platform::blobs::{IN_TRANSIT, key_for};
use platform::store::{Item, MAX_INLINE_BODY_BYTES, Store, Write};
use providers::Headers;
use rules::erasure::Order;
use rules::ids::SourceHash;
use rules::scope::Scope;
use rules::text::sha256;
use rules::{Code, Result};

use super::event::{Event, MAX_INLINE_PAYLOAD_BYTES, source_hash};
use super::ordering;
use crate::stack::Stack;

/// The live and the shadow claim under `source_hash`, as far as they exist.
pub async fn claims(store: &Store, scope: Scope<'_>, source_hash: &SourceHash) -> Result<Vec<(Event, Item)>> {
    let items = store.get_many(&[false, true].map(|shadow| Event::key_of(source_hash, shadow))).await?;
    let mut claims = items.into_iter().map(|item| Ok((item.doc()?, item))).collect::<Result<Vec<(Event, _)>>>()?;
    claims.retain(|(event, _)| scope.covers(&event.client));
    Ok(claims)
}

pub async fn check_published(store: &Store, event: &Event) -> Result<()> {
    match &event.sequence {
        Some(sequence) if ordering::is_waiting(store, event, sequence).await? => Err(Code::InvalidState.because(
            format!("event {} is waiting for its turn; erase it once it has been handed on", event.source_hash),
        )),
        _ => Ok(()),
    }
}

/// Whether there was a payload left to erase.
pub async fn erase(stack: &Stack, mut event: Event, item: &Item, order: &Order) -> Result<bool> {
    let is_first = event.erased.is_none();
    if is_first {
        let body = item.body(&*stack.blobs).await?;
        if body.len() <= MAX_INLINE_PAYLOAD_BYTES {
            // A large delivery's blob outlives its record, so it is found by its content, which is this event's alone.
            let message = event.outbound(&*stack.blobs, &body).await?.message;
            if message.len() > MAX_INLINE_BODY_BYTES {
                stack.blobs.delete(&key_for(&sha256(message.as_bytes()), None)).await?;
            }
        }
        let source = stack.settings.source(&event.source).ok();
        event.statement_digest =
            source.map(|source| source.provider.layout.assertion(&source.registration, &body).digest());
        event.entry = None;
        event.sequence = None;
        event.erased = Some(order.of(sha256(&body)));
        stack.store.write_or_start_again(Write::emptying(item, &event), "erasing a copy").await?;
    }
    if let Some(erasure) = &event.erased {
        // This takes the output's `payload_ref` too.
        stack.blobs.forget(&event.key().pk, &erasure.digest).await?;
        forget_shared_blob(stack, &event.headers, &erasure.digest).await?;
    }
    Ok(is_first)
}

/// Messages of format 1 refer to a large body by its digest alone, so the last event that has it takes it along.
async fn forget_shared_blob(stack: &Stack, headers: &Headers, digest: &str) -> Result<()> {
    let key = key_for(digest, IN_TRANSIT);
    let Some(body) = stack.blobs.get(&key).await? else { return Ok(()) };
    for source in stack.settings.sources.values() {
        for former in source.provider.layout.read_as_format_1(&source.registration, headers, &body).unwrap_or_default()
        {
            for (twin, item) in
                claims(&stack.store, Scope::Everyone, &source_hash(&source.name, &former.identity)).await?
            {
                if twin.erased.is_none() && item.body(&*stack.blobs).await? == body {
                    return Ok(());
                }
            }
        }
    }
    stack.blobs.delete(&key).await
}
