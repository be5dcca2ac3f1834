//! Whether a test-mode event is kept from a source's consumers.

/// What is known of whether a source takes real money, best evidence first.
#[derive(Debug, Default)]
pub struct Liveness {
    /// What its own API key says.
    pub own_key: Option<bool>,
    pub has_had_a_live_event: bool,
    /// What the keys of the provider's other sources in this stack say.
    pub other_keys: Vec<bool>,
    pub is_deployed: bool,
}

impl Liveness {
    /// Only an endpoint of test mode gets its own account's test events, so nothing but a live key speaks against them.
    pub fn ignores_own_tests(&self) -> bool {
        self.own_key == Some(true)
    }

    /// A live endpoint gets these too. With no evidence at all, a deployed stack is taken to be live.
    pub fn ignores_connected_tests(&self) -> bool {
        match self.own_key {
            Some(is_live) => is_live,
            None if self.has_had_a_live_event => true,
            None if self.other_keys.is_empty() => self.is_deployed,
            None => self.other_keys.contains(&true),
        }
    }
}
