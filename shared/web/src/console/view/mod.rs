//! What pages are made of. maud escapes every value, and nothing here turns that off.

pub mod chart;
pub mod forms;
pub mod layout;
mod notice;
pub mod table;
pub mod timeline;
pub mod values;
