//! Runs the real handlers, several at once, under seeded faults, and checks the promises. docs/testing.md has the method.
//!
//! A run is a series of *rounds*. In each, every [`Workload`] acts while the functions race; then time jumps ahead.
//! After some rounds the faults stop, and everything must come to rest. A feature joins by adding a workload.

mod events;
mod faults;
mod jobs;
mod ordering;
mod payouts;
mod reports;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use faults::Chaos;
use futures_util::future::{FutureExt, LocalBoxFuture, join_all};
use jiff::SignedDuration;
use serde_json::json;
use settlehook::local::pump::FUNCTIONS;
use settlehook::local::queues::{MAX_RECEIVES, VISIBILITY};
use shared::engine::Stack;
use shared::platform::queue::Queue;
use shared::poller;

use crate::world::gate::{Fault, mortal};
use crate::world::{DAY, HOUR, MINUTE, SETTINGS, World};

const FAULTY_ROUNDS: usize = 8;
/// How far an instance's clock may be off, either way.
const MAX_SKEW_S: i64 = 20;

pub struct Sim {
    pub world: World,
    pub chaos: Arc<Chaos>,
    instances: Vec<Arc<Stack>>,
}

#[async_trait(?Send)]
trait Workload {
    /// What providers, clients and operators do in one round. Once `is_calm`, they only finish what they have begun.
    async fn act(&mut self, sim: &Sim, is_calm: bool);

    /// What must hold between any two rounds.
    fn check_always(&mut self, _sim: &Sim) -> Result<()> {
        Ok(())
    }

    /// What must come to hold once the faults have stopped.
    async fn check_at_rest(&self, sim: &Sim) -> Result<()>;
}

fn settings() -> String {
    let feed = format!("[sources.feed]\ndedup_ttl = {0}\nretention_s = {0}", events::DEDUP.as_secs());
    SETTINGS
        .replace("[sources.feed]", &feed)
        .replace("window_s = 30", &format!("window_s = {}", ordering::WINDOW.as_secs()))
        + jobs::SETTINGS
}

impl Sim {
    async fn new(seed: u64) -> Self {
        let world = World::seeded(&settings(), seed).await;
        let chaos = Arc::new(Chaos::new(seed, world.clock, world.log.clone()));
        let instances = [0, -MAX_SKEW_S, MAX_SKEW_S]
            .map(|skew| world.instance(world.stack().settings.clone(), SignedDuration::from_secs(skew)));
        Self { world, chaos, instances: instances.into() }
    }

    /// An instance of the functions, at some moment in the next few seconds.
    async fn some_instance(&self) -> &Stack {
        let (wait_ms, which) = self.chaos.draw(|rng| (rng.u64(..3000), rng.usize(..self.instances.len())));
        tokio::time::sleep(Duration::from_millis(wait_ms)).await;
        if which > 0 {
            self.chaos.count("invocation on a skewed clock");
        }
        &self.instances[which]
    }

    /// Every function, two instances of each, racing.
    async fn race(&self) {
        let mut racers: Vec<LocalBoxFuture<()>> = Vec::new();
        for (queue, _) in FUNCTIONS.into_iter().chain(FUNCTIONS) {
            let racer = async move {
                for _ in 0..4 {
                    self.world
                        .invoke_on(self.some_instance().await, queue, self.chaos.draw(|rng| rng.usize(1..=5)))
                        .await;
                }
            };
            racers.push(racer.boxed_local());
        }
        for _ in 0..1 + usize::from(self.chaos.one_in(5)) {
            racers.push(async { drop(mortal(poller::run(self.some_instance().await, MINUTE)).await) }.boxed_local());
        }
        racers.push(self.overtake().boxed_local());
        racers.extend(self.world.sandboxes.values().map(|sandbox| sandbox.tick().boxed_local()));
        join_all(racers).await;
    }

    /// While a send is in flight, the instance whose clock is ahead sweeps, and may find the sender's lease over.
    async fn overtake(&self) {
        for _ in 0..8 {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if let Some(ahead) = self.instances.last().filter(|_| self.chaos.is_sending()) {
                mortal(poller::run(ahead, MINUTE)).await;
                self.world.invoke_on(ahead, Queue::Work, 10).await;
                return;
            }
        }
    }

    /// The output queue is down for so long that messages use up their receives.
    async fn outage(&self) {
        self.chaos.count("outage of the output queue");
        self.world.gate.spoil("queue send o", usize::MAX, Fault::FailBefore);
        for _ in 0..=MAX_RECEIVES {
            self.world.invoke(Queue::Events).await;
            tokio::time::sleep(MINUTE * 15).await;
        }
    }

    async fn run(&self, workloads: &mut [Box<dyn Workload>]) -> Result<()> {
        for round in 0..FAULTY_ROUNDS {
            self.chaos.note(format!("round {round}"));
            self.chaos.attach(&self.world.gate);
            tokio::join!(join_all(workloads.iter_mut().map(|workload| workload.act(self, false))), self.race());
            if self.chaos.one_in(40) {
                self.outage().await;
            }
            workloads.iter_mut().try_for_each(|workload| workload.check_always(self))?;
            let gaps = [
                Duration::ZERO,
                Duration::from_secs(5),
                MINUTE / 2,
                MINUTE,
                MINUTE * 2,
                VISIBILITY,
                VISIBILITY,
                HOUR * 3,
                HOUR * 25,
            ];
            tokio::time::sleep(self.chaos.draw(|rng| rng.choice(gaps)).unwrap()).await;
        }
        self.chaos.note("the faults stop".into());
        self.chaos.detach(&self.world.gate);
        let mut unrest = Ok(());
        for gap in [MINUTE * 16, MINUTE * 16, HOUR, HOUR, DAY, DAY, DAY * 2, DAY * 3, DAY, HOUR, HOUR] {
            join_all(workloads.iter_mut().map(|workload| workload.act(self, true))).await;
            self.world.post("/v1/dead-letters/redrive", json!({"reason": "RETRIES_EXHAUSTED"})).await.ok();
            self.world.after(gap).await;
            workloads.iter_mut().try_for_each(|workload| workload.check_always(self))?;
            unrest = self.check_at_rest(workloads).await;
            if unrest.is_ok() {
                break;
            }
        }
        unrest
    }

    async fn check_at_rest(&self, workloads: &[Box<dyn Workload>]) -> Result<()> {
        let world = &self.world;
        ensure!(
            world.sandboxes.values().all(|sandbox| sandbox.is_idle()),
            "a provider's webhook is still not acknowledged"
        );
        for (queue, _) in FUNCTIONS {
            ensure!(world.messages(queue).await.is_empty(), "stuck: the {queue:?} queue does not drain");
        }
        ensure!(world.items("outbox#").is_empty(), "promise 6: a staged event is never published");
        for letter in world.docs("letter#").iter().filter(|letter| letter["state"] == "open") {
            ensure!(["CONFLICT", "NAIVE_TIMESTAMP"].contains(&letter["reason"].as_str().unwrap()), "stuck: {letter}");
        }
        for workload in workloads {
            workload.check_at_rest(self).await?;
        }
        Ok(())
    }
}

struct Report {
    verdict: Result<()>,
    trace: String,
    counts: BTreeMap<&'static str, u64>,
}

fn simulate(seed: u64) -> Report {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let sim = Sim::new(seed).await;
        let mut workloads: Vec<Box<dyn Workload>> = vec![
            Box::<events::Events>::default(),
            Box::new(ordering::Ordering::new(&sim)),
            Box::new(payouts::Payouts::new(&sim).await),
        ];
        // These multiply the calls, so each has a share of the seeds.
        match seed % 4 {
            0 => workloads.push(Box::new(jobs::Jobs::new(&sim).await)),
            1 => workloads.push(Box::<reports::Reports>::default()),
            _ => {}
        }
        let verdict = sim.run(&mut workloads).await;
        Report { verdict, trace: sim.world.log.text(), counts: sim.chaos.counts() }
    })
}

/// `SIM_SEEDS` is one seed, or a range such as `0..10000`.
fn seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("SIM_SEEDS").unwrap_or("0..24".into());
    let (first, end) = seeds.split_once("..").map_or((seeds.as_str(), None), |(first, end)| (first, end.parse().ok()));
    let first = first.parse().unwrap();
    first..end.unwrap_or(first + 1)
}

#[test]
fn the_promises_hold_under_faults() {
    let (seeds, totals, failure) = (seeds(), Mutex::new(BTreeMap::<_, u64>::new()), Mutex::new(None));
    let next = AtomicU64::new(seeds.start);
    let work = || {
        while let seed = next.fetch_add(1, Relaxed)
            && seed < seeds.end
            && failure.lock().unwrap().is_none()
        {
            let Report { verdict, trace, counts } = simulate(seed);
            counts.into_iter().for_each(|(fault, count)| *totals.lock().unwrap().entry(fault).or_default() += count);
            if let Err(broken) = verdict {
                *failure.lock().unwrap() = Some((seed, broken, trace));
            }
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().unwrap().get()).for_each(|_| drop(scope.spawn(work)))
    });
    if let Some((seed, broken, trace)) = failure.into_inner().unwrap() {
        panic!(
            "{trace}\n\nseed {seed} failed: {broken}\nreplay it with: SIM_SEEDS={seed} cargo test --workspace promises_hold"
        );
    }
    println!("seeds {seeds:?} passed");
    totals.into_inner().unwrap().iter().for_each(|(fault, count)| println!("{count:>10}  {fault}"));
}

#[test]
fn a_seed_replays_exactly() {
    let [first, again, other] = [4, 4, 8].map(|seed| simulate(seed).trace);
    let differing = first.lines().zip(again.lines()).find(|(a, b)| a != b);
    assert!(first == again, "{differing:#?}");
    assert!(first != other);
}
