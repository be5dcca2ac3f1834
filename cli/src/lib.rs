//! The `settlehook` command: the local stack, the sandbox provider and the operators' commands.

pub mod client;
pub mod commands;
mod confirm;
pub mod local;
pub mod sandbox;
mod screen;
