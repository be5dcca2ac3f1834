//! What the page after an action says.

/// The URL carries only the name, so a link cannot put words on a page.
pub fn notice(name: &str) -> Option<&'static str> {
    Some(match name {
        "applied" => "Done. The timeline shows what was posted.",
        "awaiting_approval" => "Proposed. Nothing is posted until a second person approves.",
        "cancel" => "Cancelled, and its funds released.",
        "review" => "It is in review, and can now be resolved.",
        "approve-report" => "Approved. A job is applying its lines.",
        "pause" => "Paused. Payouts are still accepted, and none is sent.",
        "resume" => "That pause is lifted.",
        "redrive" => "Sent back to the queue. A letter that fails again reopens.",
        "discard" => "Discarded.",
        "apply" => "Sent back to be applied as a new event.",
        "close" => "Closed.",
        "resend" => "Queued to be sent again.",
        "ping" => "A test event is queued.",
        "enable" => "Enabled. Resend what it missed.",
        _ => return None,
    })
}
