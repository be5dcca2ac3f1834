mod custom;
mod fetched_keys;
mod fuzz;
mod ingest;
pub mod vectors;
