//! The console reads every answer about what 0.1.0 stored.

use std::collections::BTreeSet;

use super::Stored;
use crate::world::browser::Browser;

#[tokio::test(start_paused = true)]
async fn every_page_that_a_link_reaches_opens() {
    let Stored { world, recorded, .. } = &Stored::open().await;
    let mut browser = Browser::signed_in(world, &recorded.keys["operator"]).await;
    let mut unread = vec![String::new()];
    let mut known = BTreeSet::from([String::new()]);
    let mut reconciled_jobs = 0;
    while let Some(path) = unread.pop() {
        let page = browser.open(&path).await;
        assert!(page.status < 400, "{path}: {page:?}");
        // A result that does not read back is shown as JSON, and not as a table.
        if page.html.contains("<h1>Reconcile job") && page.html.contains("<h2>Result") {
            page.shows("Unknown to us");
            reconciled_jobs += 1;
        }
        unread.extend(page.links().into_iter().filter(|link| known.insert(link.clone())));
    }
    let sections: BTreeSet<_> = known.iter().filter_map(|path| Some(path.get(1..)?.split_once('/')?.0)).collect();
    assert_eq!(
        Vec::from_iter(sections),
        ["breaks", "dead-letters", "deliveries", "endpoints", "events", "jobs", "payouts", "reconciliation"]
    );
    assert!(reconciled_jobs > 0);
}
