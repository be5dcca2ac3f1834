//! Whose things a call may see.

/// It has no default, so that nobody sees every client's things by leaving something out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope<'a> {
    /// For staff who have named no client, and for our own background work.
    Everyone,
    Client(&'a str),
}

impl<'a> Scope<'a> {
    pub fn covers(self, owner: &str) -> bool {
        self.covers_if_owned(Some(owner))
    }

    /// A thing whose owner is not known is for staff alone.
    pub fn covers_if_owned(self, owner: Option<&str>) -> bool {
        match self {
            Self::Everyone => true,
            Self::Client(client) => owner == Some(client),
        }
    }

    /// How the name of a list says whose it is. No client has an empty name.
    pub fn in_list_name(self) -> &'a str {
        match self {
            Self::Everyone => "",
            Self::Client(client) => client,
        }
    }
}
