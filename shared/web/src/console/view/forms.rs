//! Forms. Each one that changes something is made by [`form`], so none lacks its token.

use maud::{Markup, html};

use crate::console::visit::Visit;

/// `id` is what the action is done to, if anything.
pub fn form(visit: &Visit, action: &str, id: &str, fields: Markup) -> Markup {
    html! {
        form method="post" action={ "/console/do/" (action) } {
            (hidden("csrf", &visit.csrf))
            @if !id.is_empty() { (hidden("id", id)) }
            (fields)
        }
    }
}

pub fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

pub fn line(name: &str, label: &str, hint: &str) -> Markup {
    html! { label { span { (label) } input name=(name) placeholder=(hint) required autocomplete="off"; } }
}

/// An action that needs a reason and nothing else.
pub fn with_reason(visit: &Visit, action: &str, id: &str, button: &str) -> Markup {
    form(visit, action, id, html! { (line("reason", "Reason", "Kept with your key's name")) button { (button) } })
}
