//! Tables, which stack into cards on a phone, with their filters and paging.

use maud::{Markup, html};
use serde_json::Value;

use super::values::{items, sentence, words};
use crate::console::visit::Visit;

pub struct Column<'a> {
    heading: &'static str,
    class: Option<&'static str>,
    cell: Box<dyn Fn(&Value) -> Markup + 'a>,
}

pub fn column<'a>(heading: &'static str, cell: impl Fn(&Value) -> Markup + 'a) -> Column<'a> {
    Column { heading, class: None, cell: Box::new(cell) }
}

/// Aligned to the right.
pub fn figures<'a>(heading: &'static str, cell: impl Fn(&Value) -> Markup + 'a) -> Column<'a> {
    Column { class: Some("figures"), ..column(heading, cell) }
}

pub fn table(rows: &[Value], columns: &[Column]) -> Markup {
    html! {
        table.rows {
            thead { tr { @for column in columns { th scope="col" class=[column.class] { (column.heading) } } } }
            tbody {
                @for row in rows {
                    tr {
                        @for column in columns {
                            td class=[column.class] data-label=(column.heading) { div { ((column.cell)(row)) } }
                        }
                    }
                }
            }
        }
    }
}

/// One page of one of the API's lists.
pub fn paged(visit: &Visit, page: &Value, columns: &[Column], when_empty: Markup) -> Markup {
    let (rows, next) = (items(&page["data"]), page["next_cursor"].as_str());
    let is_later = visit.query.optional("cursor").is_some();
    html! {
        .card.flush {
            @if !rows.is_empty() {
                (table(rows, columns))
            } @else if next.is_some() || is_later {
                (super::layout::empty("Nothing on this page", "Other pages may hold more."))
            } @else {
                (when_empty)
            }
        }
        @if is_later || next.is_some() {
            nav.pager aria-label="Pages" {
                @if is_later { a.button href=(visit.query.with("cursor", "")) { "First page" } }
                @if let Some(next) = next { a.button href=(visit.query.with("cursor", next)) rel="next" { "Next page" } }
            }
        }
    }
}

/// Links that set one query parameter. `unset` names the choice of leaving it out.
pub fn tabs(visit: &Visit, name: &str, unset: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Markup {
    let tab = |value: &str, title: &str| {
        let current = (visit.query.get(name) == value).then_some("true");
        html! { a href=(visit.query.with(name, value)) aria-current=[current] { (title) } }
    };
    html! {
        nav.tabs aria-label={ "Filter by " (name) } {
            (tab("", unset))
            @for value in values { (tab(value.as_ref(), &sentence(&words(value.as_ref())))) }
        }
    }
}
