//! Tables, which stack into cards on a phone, with their filters and paging.

use maud::{Markup, html};

use super::layout::empty;
use super::values::{sentence, words};
use crate::console::visit::{List, Visit};

/// The columns in which rows of type `T` are shown.
pub struct Table<'a, T>(Vec<Column<'a, T>>);

struct Column<'a, T> {
    heading: &'static str,
    class: Option<&'static str>,
    cell: Box<dyn Fn(&T) -> Markup + 'a>,
}

impl<'a, T> Table<'a, T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn column(mut self, heading: &'static str, cell: impl Fn(&T) -> Markup + 'a) -> Self {
        self.0.push(Column { heading, class: None, cell: Box::new(cell) });
        self
    }

    /// A column that is aligned to the right.
    pub fn figures(mut self, heading: &'static str, cell: impl Fn(&T) -> Markup + 'a) -> Self {
        self.0.push(Column { heading, class: Some("figures"), cell: Box::new(cell) });
        self
    }

    pub fn of(&self, rows: &[T]) -> Markup {
        html! {
            table.rows {
                thead { tr { @for column in &self.0 { th scope="col" class=[column.class] { (column.heading) } } } }
                tbody {
                    @for row in rows {
                        tr {
                            @for column in &self.0 {
                                td class=[column.class] data-label=(column.heading) { div { ((column.cell)(row)) } }
                            }
                        }
                    }
                }
            }
        }
    }

    /// The table in a card, with links to the list's other pages.
    pub fn paged(&self, visit: &Visit, list: &List<T>, when_empty: Markup) -> Markup {
        let next = list.next_cursor.as_deref();
        let is_later = visit.query.optional("cursor").is_some();
        html! {
            .card.flush {
                @if !list.data.is_empty() {
                    (self.of(&list.data))
                } @else if next.is_some() || is_later {
                    (empty("Nothing on this page", "Other pages may hold more."))
                } @else {
                    (when_empty)
                }
            }
            @if is_later || next.is_some() {
                nav.pager aria-label="Pages" {
                    @if is_later { a.button href=(visit.query.with("cursor", "")) { "First page" } }
                    @if let Some(next) = next {
                        a.button href=(visit.query.with("cursor", next)) rel="next" { "Next page" }
                    }
                }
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
