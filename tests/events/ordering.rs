use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use settlehook::local::queues::VISIBILITY;
use shared::platform::queue::Queue;

use crate::world::gate::{Fault, Plan};
use crate::world::{DAY, MINUTE, SECRET, SETTINGS, World, column, entry};

fn numbered(account: &str, number: u64) -> Value {
    let mut entry = entry(&format!("{account}-{number}"), "1");
    (entry["account_id"], entry["sequence_no"]) = (account.into(), number.into());
    entry
}

async fn deliver(world: &World, numbers: &[u64]) {
    for number in numbers {
        world.deliver("ordered", &numbered("A", *number)).await;
    }
}

/// An account's numbers, in the order in which the user's code first sees each.
async fn handed_on(world: &World, account: &str) -> Vec<u64> {
    let mut numbers = Vec::new();
    for event in world.messages(Queue::Ordered).await {
        let sequence = &event["data"]["sequence"];
        numbers.extend(
            sequence["number"].as_u64().filter(|number| sequence["account"] == account && !numbers.contains(number)),
        );
    }
    numbers
}

#[tokio::test(start_paused = true)]
async fn an_early_event_is_held_until_its_gap_fills_and_other_accounts_do_not_wait() {
    let world = World::new().await;
    deliver(&world, &[1, 3, 4, 3]).await;
    world.deliver("ordered", &numbered("B", 1)).await;
    assert_eq!((handed_on(&world, "A").await, handed_on(&world, "B").await), (vec![1], vec![1]));
    deliver(&world, &[2]).await;
    assert_eq!(handed_on(&world, "A").await, [1, 2, 3, 4]);
    assert_eq!(world.decisions(), ["NEW", "HELD", "HELD", "DUPLICATE", "NEW", "NEW", "RELEASED", "RELEASED"]);
    let held = world.messages(Queue::Ordered).await.pop().unwrap();
    let decisions = &world.get(&format!("/v1/events/{}", held["id"].as_str().unwrap())).await["decisions"];
    assert_eq!(column(decisions, "/match_decision"), ["HELD", "RELEASED"]);
    assert!(world.messages(Queue::Output).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_gap_is_flushed_by_its_timer_alone_and_the_late_event_still_goes_through() {
    let world = World::new().await;
    deliver(&world, &[1, 3]).await;
    for (wait_s, expected) in [(29, vec![1]), (2, vec![1, 3])] {
        tokio::time::sleep(Duration::from_secs(wait_s)).await;
        world.drain().await;
        assert_eq!(handed_on(&world, "A").await, expected);
    }
    deliver(&world, &[2, 4]).await;
    assert_eq!(handed_on(&world, "A").await, [1, 3, 2, 4]);
    assert_eq!(world.decisions(), ["NEW", "HELD", "OUT_OF_ORDER_FLUSHED", "LATE", "NEW"]);
}

#[tokio::test(start_paused = true)]
async fn a_held_event_outlasts_a_lost_timer_a_long_outage_and_its_own_claim() {
    let world = World::new().await;
    world.gate.spoil("queue send work", 1, Fault::FailBefore);
    deliver(&world, &[1, 3]).await;
    tokio::time::sleep(DAY * 100).await;
    world.table.table.0.sweep_ttl().unwrap();
    world.after(MINUTE).await;
    assert_eq!(handed_on(&world, "A").await, [1, 3]);
}

#[tokio::test(start_paused = true)]
async fn numbering_that_starts_at_5000_waits_one_window_and_then_flows() {
    let world = World::new().await;
    deliver(&world, &[5001, 5000]).await;
    world.after(MINUTE).await;
    deliver(&world, &[5002]).await;
    assert_eq!(handed_on(&world, "A").await, [5000, 5001, 5002]);
    assert_eq!(world.decisions().last().unwrap(), "NEW");
}

#[tokio::test(start_paused = true)]
async fn a_long_run_of_held_events_is_released_in_order() {
    let world = World::new().await;
    deliver(&world, &(1..=95).rev().collect::<Vec<_>>()).await;
    assert_eq!(handed_on(&world, "A").await, (1..=95).collect::<Vec<_>>());
    assert_eq!(world.items("order#").len(), 1, "only the cursor is left");
}

/// Delivers a distinct event for each number in `script`, and lets the window run out at each `.`. Returns the numbers
/// as they were handed on, with a `!` after each that was late.
async fn play(world: &World, script: &str) -> String {
    let before = world.messages(Queue::Ordered).await.len();
    for step in script.split_whitespace() {
        let Ok(number) = step.parse() else {
            world.after(MINUTE).await;
            continue;
        };
        let mut event = numbered("A", number);
        event["event_id"] = world.stack().host.random_id().into();
        world.deliver("ordered", &event).await;
    }
    let show = |message: &Value| {
        let mark = if message["data"]["match_decision"] == "LATE" { "!" } else { "" };
        format!("{}{mark}", message["data"]["sequence"]["number"])
    };
    world.messages(Queue::Ordered).await[before..].iter().map(show).collect::<Vec<_>>().join(" ")
}

#[tokio::test(start_paused = true)]
async fn order_comes_back_after_an_outlier_or_a_restart() {
    for (script, expected) in [
        ("1 2 999999 . 3 5 4", "1 2 999999 3 4 5"),
        ("1 2 999999 . 5 4 3", "1 2 999999 3 4 5"),
        ("1 2 999999 888888 . 777777 4 3", "1 2 888888 999999 777777! 3 4"),
        ("1 999999 . 2 9223372036854775807 . 4 3", "1 999999 2 9223372036854775807 3 4"),
        ("999999 . 2 1", "999999 1 2"),
        // Two in a row look like a real jump.
        ("1 2 999999 1000000 . 3 4 5 7 6", "1 2 999999 1000000 3! 4! 5! 6 7"),
        ("1 2 3 4 5 6 1 2 3 5 4 7 6", "1 2 3 4 5 6 1! 2! 3! 4 5 6 7"),
        ("5000 5001 . 2 1 3 5 4", "5000 5001 2! 1! 3! 4 5"),
    ] {
        assert_eq!(play(&World::new().await, script).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn late_events_are_late_and_leave_the_order_as_it_was() {
    for (script, expected) in [
        ("1 9 . 2 3 4 5 6 7 8 11 10", "1 9 2! 3! 4! 5! 6! 7! 8! 10 11"),
        ("1 2 5000 . 5002 5001 3 5004 5003", "1 2 5000 5001 5002 3! 5003 5004"),
        ("1 2 5000 . 4996 4997 4998 4999 5002 5001", "1 2 5000 4996! 4997! 4998! 4999! 5001 5002"),
        ("1 5 999999 . 2 3 4 7 6", "1 5 999999 2! 3! 4! 6 7"),
        ("1 5000 5001 . 2 3 5002 4 5 5003", "1 5000 5001 2! 3! 5002 4! 5! 5003"),
        // These go back by mistake, and forward again with no wait.
        ("1 5000 5001 . 2 3 4 5003 5002 5", "1 5000 5001 2! 3! 4! 5002 5003 5!"),
        ("1 2 5000 . 3 5001 4 5002", "1 2 5000 3 5001 4! 5002"),
        // Numbering in wide steps.
        ("1000 . 2000 . 4000 . 3000 6000 5000 .", "1000 2000 4000 3000! 5000 6000"),
    ] {
        assert_eq!(play(&World::new().await, script).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cursor_that_format_1_left_stuck_behind_an_outlier_finds_its_way_back() {
    let world = World::new().await;
    play(&world, "1 2").await;
    let mut cursor = world.items("order#").remove(0);
    let doc = serde_json::json!({
        "source": "ordered", "account": "A", "version": world.docs("order#")[0]["version"],
        "next": 1_000_000, "ready": [], "lowest_held": null, "deadlines": [],
    });
    cursor["v"]["N"] = "1".into();
    cursor["doc"]["S"] = doc.to_string().into();
    world.put_item(&cursor);
    assert_eq!(play(&world, "4000 4002 4001 4004 4003").await, "4000! 4002! 4001! 4003 4004");
}

/// Shuffles, duplicates, crashes, lost timers and racing consumers. One number never comes.
#[tokio::test(start_paused = true)]
async fn order_holds_whatever_goes_wrong() {
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let world = World::seeded(&SETTINGS.replace("window_s = 30", "window_s = 900"), seed).await;
        let missing = rng.u64(1..=9);
        let expected: Vec<u64> = (1..=9).filter(|number| *number != missing).collect();
        let mut sent: Vec<_> = ["A", "B"]
            .iter()
            .flat_map(|account| expected.iter().map(move |number| numbered(account, *number)))
            .collect();
        sent.extend(rng.choose_multiple(sent.clone(), 5));
        rng.shuffle(&mut sent);
        for event in &sent {
            world.post_signed("ordered", SECRET, event.to_string()).await.ok();
        }
        let mut faults = rng.fork();
        world.gate.set(move |call| Plan {
            fault: match faults.u8(..40) {
                _ if call.name == "queue send work" && faults.bool() => Fault::FailBefore,
                0 => Fault::CrashBefore,
                1 => Fault::CrashAfter,
                2 => Fault::LoseReply,
                3 => Fault::FailBefore,
                _ => Fault::None,
            },
            before: Duration::from_millis(faults.u64(..30)),
            after: Duration::from_millis(faults.u64(..30)),
        });
        let (stack, world) = (&world.stack(), &world);
        for is_faulty in [true, false] {
            join_all((1..=4).map(|size| async move { while world.invoke_on(stack, Queue::Events, size).await {} }))
                .await;
            if is_faulty {
                world.gate.heal();
                tokio::time::sleep(VISIBILITY).await;
            }
        }
        world.repeat(3, MINUTE * 10).await;
        for account in ["A", "B"] {
            assert_eq!(handed_on(world, account).await, expected, "seed {seed}, account {account}");
        }
        assert_eq!(world.items("order#").len(), 2, "seed {seed}: nothing is left waiting");
    }
}
