//! Asks the person at the terminal before something that cannot be taken back.

use std::io::IsTerminal;

use anyhow::ensure;

/// With nobody to ask, it refuses.
pub fn ask(doing: &str) -> anyhow::Result<()> {
    ensure!(std::io::stdin().is_terminal(), "nothing was changed; add --yes to {doing}");
    eprint!("\nGo on and {doing}? [y/N] ");
    let answer = std::io::stdin().lines().next().transpose()?;
    ensure!(answer.is_some_and(|answer| answer.trim().eq_ignore_ascii_case("y")), "nothing was changed");
    Ok(())
}

/// A person is shown what is at stake and asked. A script goes ahead.
pub fn if_attended(doing: &str, show: impl FnOnce()) -> anyhow::Result<()> {
    if !std::io::stdin().is_terminal() {
        return Ok(());
    }
    show();
    ask(doing)
}
