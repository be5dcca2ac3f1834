//! Times the report reader against the csv crate merely splitting the same file. docs/report-files.md has the figures.
//!
//! `cargo run --release -p settlehook-shared --example report_read [LINES]`

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use settlehook_formats::reports::{Options, read};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 25;
const MAX_RATIO_PERCENT: u128 = 300;
const MAX_MEMORY_KB: u64 = 100_000;

struct Sample {
    name: &'static str,
    separator: u8,
    header: &'static str,
    row: fn(u64) -> String,
}

const SAMPLES: [Sample; 3] = [
    Sample {
        name: "plain CSV",
        separator: b',',
        header: "provider_payout_id,reference,amount,currency,status,date\n",
        row: |n| {
            let Figures { whole, cents, day, currency, status } = figures(n);
            format!("po_{n:024},INV-{n:07},{whole}.{cents:02},{currency},{status},2026-09-{day:02}\n")
        },
    },
    Sample {
        name: "Stripe CSV",
        separator: b',',
        header: "payout_id,effective_at_utc,currency,gross,fee,net,reporting_category,balance_transaction_id,\
                 payout_status,payout_type,payout_description,payout_destination_id\n",
        row: |n| {
            let Figures { whole, cents, day, currency, status } = figures(n);
            let (gross, currency) = (format!("{whole}.{cents:02}"), currency.to_lowercase());
            format!(
                "po_{n:024},2026-09-{day:02} 12:{:02}:00,{currency},{gross},0.00,{gross},payout,txn_{n:024},{status},\
                 bank_account,STRIPE PAYOUT,ba_{n:024}\n",
                n % 60
            )
        },
    },
    Sample {
        name: "CSV saved in German",
        separator: b';',
        header: "provider_payout_id;reference;amount;currency;status;date\r\n",
        row: |n| {
            let Figures { whole, cents, day, currency, status } = figures(n);
            let whole = if whole < 1000 { whole.to_string() } else { format!("{}.{:03}", whole / 1000, whole % 1000) };
            format!("po_{n:024};INV-{n:07};{whole},{cents:02};{currency};{status};{day:02}.09.2026\r\n")
        },
    },
];

struct Figures {
    whole: u64,
    cents: u64,
    day: u64,
    currency: &'static str,
    status: &'static str,
}

fn figures(n: u64) -> Figures {
    let mixed = n.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 24;
    Figures {
        whole: 1 + mixed / 100 % 20_000,
        cents: mixed % 100,
        day: 1 + mixed % 29,
        currency: if mixed.is_multiple_of(7) { "EUR" } else { "USD" },
        status: if mixed.is_multiple_of(31) { "failed" } else { "paid" },
    }
}

fn split(path: &Path, separator: u8) -> Result<u64> {
    let mut reader = csv::ReaderBuilder::new().delimiter(separator).from_path(path)?;
    let (mut record, mut count) = (csv::ByteRecord::new(), 0);
    while reader.read_byte_record(&mut record)? {
        black_box(&record);
        count += 1;
    }
    Ok(count)
}

fn parse(path: &Path) -> Result<u64> {
    let each = |line| {
        black_box(line);
        Ok(())
    };
    Ok(read(File::open(path)?, &Options::default(), each)?.lines)
}

fn time(lines: u64, run: impl FnOnce() -> Result<u64>) -> Result<Duration> {
    let start = Instant::now();
    let count = run()?;
    if count == lines { Ok(start.elapsed()) } else { Err(format!("read {count} of {lines} lines").into()) }
}

/// Linux only.
fn peak_memory_kb() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim_end_matches("kB").trim().parse().ok()
}

fn main() -> Result<ExitCode> {
    let lines = std::env::args().nth(1).map_or(Ok(1_000_000), |lines| lines.parse())?;
    let path = std::env::temp_dir().join(format!("settlehook-bench-{}.csv", std::process::id()));
    let mut is_met = true;
    for sample in SAMPLES {
        let mut file = BufWriter::new(File::create_new(&path)?);
        file.write_all(sample.header.as_bytes())?;
        (0..lines).try_for_each(|n| file.write_all((sample.row)(n).as_bytes()))?;
        let megabytes = file.into_inner()?.metadata()?.len() / 1_000_000;
        // Taking turns and keeping the best of each leaves out what else the machine was doing.
        let (mut splitting, mut reading) = (Duration::MAX, Duration::MAX);
        for _ in 0..ROUNDS {
            splitting = splitting.min(time(lines, || split(&path, sample.separator))?);
            reading = reading.min(time(lines, || parse(&path))?);
        }
        std::fs::remove_file(&path)?;
        let percent = reading.as_nanos() * 100 / splitting.as_nanos().max(1);
        let (name, ratio) = (sample.name, format!("{}.{:02}", percent / 100, percent % 100));
        println!("{name}, {megabytes} MB: split {splitting:.0?}, read {reading:.0?}, {ratio} times as long");
        is_met &= percent <= MAX_RATIO_PERCENT;
    }
    match peak_memory_kb() {
        Some(peak) => {
            println!("peak memory: {peak} kB");
            is_met &= peak < MAX_MEMORY_KB;
        }
        None => println!("peak memory: not measured on this system"),
    }
    println!("targets {}", if is_met { "met" } else { "missed" });
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
