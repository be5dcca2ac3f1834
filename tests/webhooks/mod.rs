mod custom;
mod fetched_keys;
mod fuzz;
mod identity;
mod ingest;
mod test_mode;
pub mod vectors;
