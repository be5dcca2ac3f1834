//! Who someone is, and what each role may do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::KeyId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Client,
    /// A machine that brings reports straight from a bank or a provider.
    Feed,
    Auditor,
    Bookkeeper,
    Operator,
    Admin,
}

/// What a route needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Read things that belong to a client.
    Read,
    /// Read reports, and the jobs that reconcile them.
    ReadReports,
    /// Read things that span clients.
    Audit,
    /// Pay out, run jobs other than `reconcile`, and manage endpoints.
    Pay,
    /// Upload files and submit a job. Its kind then needs `Pay` or `Reconcile`.
    Submit,
    Reconcile,
    /// Post to the ledger by hand.
    Book,
    Operate,
    ManageKeys,
}

impl Role {
    pub const ALL: [Self; 6] = [Self::Client, Self::Feed, Self::Auditor, Self::Bookkeeper, Self::Operator, Self::Admin];

    /// Staff see every client, and may act for any.
    pub fn is_staff(self) -> bool {
        !matches!(self, Self::Client | Self::Feed)
    }

    pub fn may(self, access: Access) -> bool {
        use Role::*;
        match access {
            Access::Read => self != Feed,
            Access::ReadReports => true,
            Access::Audit => self.is_staff(),
            Access::Submit => self.may(Access::Pay) || self.may(Access::Reconcile),
            Access::Reconcile => matches!(self, Feed | Operator | Admin),
            Access::Book => matches!(self, Bookkeeper | Operator | Admin),
            Access::Pay => matches!(self, Client | Operator | Admin),
            Access::Operate => matches!(self, Operator | Admin),
            Access::ManageKeys => matches!(self, Admin),
        }
    }
}

/// Who did something, as the records keep it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Actor {
    pub id: KeyId,
    pub name: String,
    /// The key that made this one, the key that made that, and so on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub made_by: Vec<KeyId>,
}

impl Actor {
    /// Whether one person may well hold both keys.
    pub fn is_related_to(&self, other: &Self) -> bool {
        self.id == other.id || self.made_by.contains(&other.id) || other.made_by.contains(&self.id)
    }
}
