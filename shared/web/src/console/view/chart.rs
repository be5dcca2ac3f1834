//! Bar charts. The bars are inline SVG, and every figure stands beside its bar as text.

use maud::{Markup, html};
use rules::money::Decimal;

pub struct Bar {
    pub label: Markup,
    /// Stacked from the left, each with the class that colours it.
    pub parts: Vec<(&'static str, Decimal)>,
    pub figure: Markup,
    pub note: String,
}

pub fn bars(bars: &[Bar]) -> Markup {
    let total = |bar: &Bar| bar.parts.iter().map(|(_, size)| size).sum::<Decimal>();
    let longest = bars.iter().map(total).max().unwrap_or_default();
    let percent = |size: Decimal| (size * Decimal::ONE_HUNDRED).checked_div(longest).unwrap_or_default().round_dp(1);
    html! {
        ul.chart {
            @for bar in bars {
                li {
                    span.label { (bar.label) }
                    svg aria-hidden="true" height="12" width="100%" {
                        rect.track width="100%" height="12" {}
                        // Longest first, so that each part is drawn over the end of the next.
                        @for end in (1..=bar.parts.len()).rev() {
                            @let size: Decimal = bar.parts[..end].iter().map(|(_, size)| size).sum();
                            @if !size.is_zero() {
                                rect.(bar.parts[end - 1].0) width={ (percent(size).max(Decimal::ONE)) "%" } height="12" {}
                            }
                        }
                    }
                    span.figures { (bar.figure) }
                    span.note { (bar.note) }
                }
            }
        }
    }
}

pub fn legend(keys: &[(&str, &str)]) -> Markup {
    html! {
        p.legend {
            @for (class, name) in keys {
                span { svg aria-hidden="true" width="10" height="10" { rect.(class) width="10" height="10" {} } (name) }
            }
        }
    }
}
