//! Finds each line's payout with batched reads, and hands the line to the transition function as evidence.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::results::{Outcome, Results, subject_of};
use super::{Phase, Run, start_of};
use crate::Stack;
use crate::error::{OrTransient, Result};
use crate::payouts::observation::{Channel, Finding, Observation};
use crate::payouts::rules::Input;
use crate::payouts::{Payout, commit, query};
use crate::platform::blobs::IN_TRANSIT;
use crate::reports::breaks::{self, Break, Kind, State};
use crate::reports::judge;
use crate::reports::read::Line;
use crate::settings::Source;
use crate::store::Key;
use crate::text::{digest, json};

const BATCH: usize = 100;
const CONCURRENT_WRITES: usize = 16;

#[derive(Serialize, Deserialize)]
pub struct StoredLine {
    pub line: Line,
    pub repeated: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    /// The blobs of lines that are left, and how many lines of the first are done.
    parts: Vec<String>,
    done: usize,
}

impl Progress {
    pub fn new(parts: Vec<String>) -> Self {
        Self { parts, done: 0 }
    }
}

/// Each line's payout: by the provider's id, else by the client's reference, else by our own id given as a reference.
pub(in crate::reports) async fn payouts_of(
    stack: &Stack,
    source: &Source,
    lines: &[&Line],
) -> Result<Vec<Option<Payout>>> {
    let links_of = |line: &Line| {
        let by_provider = line.provider_payout_id.iter().map(|id| query::provider_key(&source.name, id));
        by_provider
            .chain(line.reference.iter().map(|reference| query::reference_key(source.client(), reference)))
            .collect::<Vec<_>>()
    };
    let links: BTreeMap<Key, String> =
        stack.store.get_docs(&lines.iter().flat_map(|line| links_of(line)).collect::<Vec<_>>()).await?;
    let candidates = |line: &&Line| {
        let own = line.reference.as_ref().filter(|reference| reference.starts_with(Payout::ID_PREFIX));
        links_of(line)
            .iter()
            .filter_map(|link| links.get(link))
            .chain(own)
            .map(|id| Payout::key_of(id))
            .collect::<Vec<_>>()
    };
    let candidates: Vec<_> = lines.iter().map(candidates).collect();
    let payouts: BTreeMap<Key, Payout> = stack.store.get_docs(&candidates.concat()).await?;
    let ours = |keys: &Vec<Key>| {
        keys.iter().filter_map(|key| payouts.get(key)).find(|payout| payout.terms.source == source.name).cloned()
    };
    Ok(candidates.iter().map(ours).collect())
}

impl Run<'_> {
    pub(super) async fn match_lines(&self, mut results: Results, mut progress: Progress) -> Result<Phase> {
        let Some(part) = progress.parts.first() else { return Ok(Phase::Missing(results, None)) };
        let part = self.stack.blobs.load(part).await?;
        let lines: Vec<_> = part.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).collect();
        let mut reported = String::new();
        for batch in lines[progress.done..].chunks(BATCH) {
            let batch = batch.iter().map(|line| serde_json::from_slice(line)).collect::<Result<Vec<StoredLine>, _>>();
            let batch = batch.or_transient("reading a report's lines")?;
            reported.extend(self.match_batch(&mut results, &batch).await?.into_iter().map(|id| id + "\n"));
            progress.done += batch.len();
            if results.is_full() || !self.has_time() {
                break;
            }
        }
        results.flush(self).await?;
        if !reported.is_empty() {
            results.reported.push(self.stack.blobs.keep(reported.into(), IN_TRANSIT).await?);
        }
        if progress.done == lines.len() {
            progress = Progress::new(progress.parts.split_off(1));
        }
        Ok(if progress.parts.is_empty() { Phase::Missing(results, None) } else { Phase::Matching(results, progress) })
    }

    /// Returns the ids of the payouts that had a line.
    async fn match_batch(&self, results: &mut Results, batch: &[StoredLine]) -> Result<Vec<String>> {
        let payouts =
            payouts_of(self.stack, self.source, &batch.iter().map(|stored| &stored.line).collect::<Vec<_>>()).await?;
        let outcomes = batch.iter().zip(&payouts).map(|(StoredLine { line, repeated }, payout)| {
            let differences = payout.as_ref().map(|payout| judge::differences(line, *repeated, payout));
            let kind = differences
                .as_ref()
                .map_or(Some(Kind::UnknownToUs), |found| (!found.is_empty()).then_some(Kind::Mismatched));
            Outcome { line: Some(line), payout: payout.as_ref(), kind, differences: differences.unwrap_or_default() }
        });
        self.settle(results, &outcomes.collect::<Vec<_>>()).await?;
        Ok(payouts.into_iter().flatten().map(|payout| payout.id).collect())
    }

    /// Counts `outcomes` and, unless this is a dry run, applies them.
    pub(super) async fn settle(&self, results: &mut Results, outcomes: &[Outcome<'_>]) -> Result<()> {
        outcomes.iter().for_each(|outcome| results.note(outcome));
        if self.params.dry_run {
            return Ok(());
        }
        // Lines about one subject share a break, and go one after another.
        let mut subjects = BTreeMap::<_, Vec<_>>::new();
        outcomes
            .iter()
            .for_each(|outcome| subjects.entry(outcome.break_id(&results.report)).or_default().push(outcome));
        let once_unknown = outcomes.iter().filter_map(|outcome| self.id_when_unknown(results, outcome));
        let ids: Vec<_> = subjects.keys().cloned().chain(once_unknown).map(|id| breaks::key(&id)).collect();
        let known: BTreeMap<Key, Break> = self.stack.store.get_docs(&ids).await?;
        let results = &*results;
        let applying: Vec<_> =
            subjects.iter().map(|(id, outcomes)| self.apply(results, id, outcomes, &known)).collect();
        stream::iter(applying).buffer_unordered(CONCURRENT_WRITES).try_collect().await
    }

    /// The break that this line had while its payout was unknown to us.
    fn id_when_unknown(&self, results: &Results, outcome: &Outcome) -> Option<String> {
        Some(breaks::id_of(&self.source.name, &subject_of(outcome.payout.and(outcome.line)?, &results.report.id)))
    }

    async fn apply(
        &self,
        results: &Results,
        id: &str,
        outcomes: &[&Outcome<'_>],
        known: &BTreeMap<Key, Break>,
    ) -> Result<()> {
        for outcome in outcomes {
            self.observe(results, outcome).await?;
        }
        let (report, known_as) = (&results.report, |id: &str| known.get(&breaks::key(id)));
        let found = outcomes.iter().find_map(|outcome| outcome.as_break(self, report));
        // A line of the very report that showed a mismatch does not explain it, and neither does an older one.
        let is_explained = |known: &&Break| {
            known.state != State::Closed
                && (known.kind != Kind::Mismatched || known.report != report.id && report.supersedes(known))
        };
        let once_unknown = outcomes.iter().find_map(|outcome| known_as(&self.id_when_unknown(results, outcome)?));
        for explained in once_unknown.into_iter().chain(known_as(id).filter(|_| found.is_none())).filter(is_explained) {
            explained.clone().explain(self.stack, format!("report {} has a line for it", report.id)).await?;
        }
        match found {
            Some(found) => found.open(self.stack, known_as(id)).await,
            None => Ok(()),
        }
    }

    async fn observe(&self, results: &Results, outcome: &Outcome<'_>) -> Result<()> {
        let (Some(line), Some(payout)) = (outcome.line, outcome.payout) else { return Ok(()) };
        let seen = judge::as_seen(line, &outcome.differences);
        let dated = line
            .at
            .map(Ok)
            .or(line.date.map(start_of))
            .and_then(Result::ok)
            .or(results.covered.map(|covered| covered.start));
        // By what it says, so that the same line in a corrected report counts once.
        let id = Some(format!("line-{}", digest(&[&json(&seen), &json(&line.date)])));
        let raw = json(&serde_json::json!({"report": results.report.id, "line": line})).into();
        let input = Input::Observe(Observation {
            id,
            dated,
            ..Observation::new(Channel::Report, Finding::Payout(seen.into()), raw)
        });
        commit::apply(self.stack, payout.clone(), &input).await.map(drop)
    }
}
