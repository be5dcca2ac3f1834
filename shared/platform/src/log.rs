//! The log: JSON lines, written by one `tracing` subscriber. It takes our own events, and libraries' warnings and
//! errors. Each host has its own, so that stacks which share a process keep their lines apart.

use std::fmt;
use std::io::Write;
use std::sync::{Arc, LazyLock};

use formats::sheet::printable;
use jiff::Timestamp;
use rules::text::{excerpt, json};
use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Event, Level, Metadata, Subscriber, dispatcher, span};

/// The target of our own events, whose message is a finished line.
const OURS: &str = "settlehook";

/// Where lines end up.
pub trait Log: Send + Sync {
    fn write(&self, line: String);
}

struct Stdout;

impl Log for Stdout {
    fn write(&self, line: String) {
        let line = format!("{}\n", printable(&line));
        // A closed pipe must not stop payments.
        let _ = std::io::stdout().write_all(line.as_bytes());
    }
}

/// A handle on a subscriber.
#[derive(Clone)]
pub struct Logger(pub Dispatch);

impl Logger {
    pub fn new(log: Arc<dyn Log>) -> Self {
        Self(Dispatch::new(JsonLines(log)))
    }

    pub fn stdout() -> Self {
        static STDOUT: LazyLock<Logger> = LazyLock::new(|| Logger::new(Arc::new(Stdout)));
        STDOUT.clone()
    }

    /// Makes this the subscriber that the whole process's libraries reach. The first one stays.
    pub fn install(&self) {
        let _ = dispatcher::set_global_default(self.0.clone());
    }

    /// Needs no [`install`](Self::install), so an audit line cannot be lost for want of one.
    pub fn emit(&self, at: Timestamp, kind: &str, fields: impl Serialize) {
        let line = line(at, kind, fields);
        dispatcher::with_default(&self.0, || tracing::info!(target: OURS, message = line.as_str()));
    }
}

fn line(at: Timestamp, kind: &str, fields: impl Serialize) -> String {
    #[derive(Serialize)]
    struct Line<'a, T> {
        at: Timestamp,
        log: &'a str,
        #[serde(flatten)]
        fields: T,
    }
    json(&Line { at, log: kind, fields })
}

/// Libraries put what they were handling, such as a query or a piece of a payload, in an event's other fields, so
/// those are left out. The message is cut short, since it may end with a dump of an error.
fn library_line(metadata: &Metadata<'_>, message: &str) -> String {
    let fields = serde_json::json!({
        "level": metadata.level().as_str(),
        "target": metadata.target(),
        "message": excerpt(message),
    });
    line(Timestamp::now(), "library", fields)
}

struct JsonLines(Arc<dyn Log>);

impl Subscriber for JsonLines {
    /// `tracing` asks once for each call site. Below WARN, the SDK and the runtime log whole requests.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && (metadata.target() == OURS || *metadata.level() <= Level::WARN)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::INFO)
    }

    fn event(&self, event: &Event<'_>) {
        let mut message = Message::default();
        event.record(&mut message);
        let metadata = event.metadata();
        self.0.write(if metadata.target() == OURS { message.0 } else { library_line(metadata, &message.0) });
    }

    // No span is enabled, so there is none to keep track of.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

#[derive(Default)]
struct Message(String);

impl Visit for Message {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == "message" {
            self.0 = format!("{value:?}");
        }
    }
}
