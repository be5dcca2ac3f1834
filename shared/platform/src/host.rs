//! The clock, randomness, the log and the network, passed in so that tests can own them.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use ring::rand::{SecureRandom, SystemRandom};
use rules::{Error, Result};
use serde::Serialize;

use crate::env;
use crate::http::{Https, Transport};
use crate::log::Logger;

pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
}

pub trait Entropy: Send + Sync {
    fn fill(&self, bytes: &mut [u8]);
}

/// The machine's own clock and randomness.
pub struct System;

impl Clock for System {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

impl Entropy for System {
    fn fill(&self, bytes: &mut [u8]) {
        SystemRandom::new().fill(bytes).expect("the operating system provides randomness");
    }
}

/// Which metrics are written, and under what name.
#[derive(Debug)]
pub struct Monitoring {
    pub deployment: String,
    pub is_full: bool,
}

impl Monitoring {
    /// `None` anywhere but in a deployed stack.
    pub fn from_env() -> Option<Self> {
        Some(Self { is_full: env("SETTLEHOOK_MONITORING")? == "full", deployment: env("SETTLEHOOK_DEPLOYMENT")? })
    }
}

#[derive(Clone)]
pub struct Host {
    pub clock: Arc<dyn Clock>,
    pub entropy: Arc<dyn Entropy>,
    pub log: Logger,
    pub http: Arc<dyn Transport>,
    pub monitoring: Option<Arc<Monitoring>>,
}

impl Host {
    pub fn system() -> Result<Self> {
        let system = Arc::new(System);
        Ok(Self {
            clock: system.clone(),
            entropy: system,
            log: Logger::stdout(),
            http: Arc::new(Https::from_env()?),
            monitoring: Monitoring::from_env().map(Arc::new),
        })
    }

    /// Now, to the millisecond: the precision of every time that is stored.
    pub fn now(&self) -> Timestamp {
        let now = self.clock.now();
        Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
    }

    /// 128 random bits, in hex.
    pub fn random_id(&self) -> String {
        hex::encode(self.random::<16>())
    }

    /// Between four fifths of `wait` and all of it, so that work that failed together is not retried together.
    pub fn jitter(&self, wait: Duration) -> Duration {
        let off = wait / 5 * u32::from(self.random::<1>()[0]) / 255;
        wait - Duration::from_millis(off.as_millis() as u64)
    }

    /// Waits a random time before another try at a contended write.
    pub async fn back_off(&self, tries: u32) {
        let longest = Duration::from_millis(8 << tries.min(6));
        tokio::time::sleep(longest * u32::from(self.random::<1>()[0]) / 255).await;
    }

    pub fn random<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.entropy.fill(&mut bytes);
        bytes
    }

    /// Writes one JSON line. `fields` is a struct or map that holds no body, bank detail or key.
    pub fn log(&self, kind: &str, fields: impl Serialize) {
        self.log.emit(self.now(), kind, fields);
    }

    /// Logs a fault that a later retry or sweep makes good.
    pub fn warn(&self, subject: &str, error: &Error) {
        self.log("fault", serde_json::json!({"subject": subject, "reason": error.code(), "detail": error.to_string()}));
    }
}
