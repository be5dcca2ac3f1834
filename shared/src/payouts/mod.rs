//! A *payout* is one intent to pay. An *observation* is something learnt about it: a reply, a webhook, a status call.
//!
//! Safety rests on three things. Each send is stored before it is made, and repeats the first under the same key.
//! Every change goes through [`rules::transition`] and is written under the payout's version, together with its ledger
//! entries. And reserved funds move only on terminal evidence.

pub mod approval;
pub mod call;
pub mod check;
pub mod commit;
pub mod create;
pub(crate) mod erase;
mod inquiry;
pub mod limits;
pub mod observation;
pub mod operator;
pub mod pause;
mod payout;
pub mod query;
pub mod recover;
pub mod reference;
pub mod rules;
pub mod view;
pub mod webhook;

pub use payout::*;
