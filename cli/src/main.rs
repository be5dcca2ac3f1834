use std::process::ExitCode;

use clap::Parser;
use settlehook::commands::Cli;

#[tokio::main]
async fn main() -> ExitCode {
    Cli::parse().run().await
}
