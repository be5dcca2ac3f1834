//! The words in which a row describes its layout. Fields are written with spaces between them.

use super::fields::Field;
use super::{Identity, Layout, Lookalikes};

/// What most providers' objects state.
pub const USUAL: &str = "/id /amount /currency /status";

fn fields(parent: &str, specs: &str) -> Vec<Field> {
    specs.split_whitespace().map(|spec| format!("{parent}{spec}").as_str().into()).collect()
}

pub fn by_content(kind: &str) -> Layout {
    Layout { kind: fields("", kind), ..Layout::default() }
}

pub fn by_id(id: &str, kind: &str) -> Layout {
    Layout { identity: Identity::Id(id.into()), ..by_content(kind) }
}

pub fn by_fields(required: &str, optional: &str, kind: &str) -> Layout {
    let identity = Identity::Composed { required: fields("", required), optional: fields("", optional) };
    Layout { identity, ..by_content(kind) }
}

impl Layout {
    pub(crate) fn stating(mut self, parent: &str, business: &str) -> Self {
        self.business.extend(fields(parent, business));
        self
    }

    pub(crate) fn delivered_with(self, delivery_fields: &'static [&'static str]) -> Self {
        Self { delivery_fields, ..self }
    }

    pub(crate) fn alike_unless(self, unless: &str, kinds: &'static [&'static str]) -> Self {
        Self { lookalikes: Some(Lookalikes { unless: fields("", unless), kinds }), ..self }
    }

    pub(crate) fn keeping(self, kept_headers: &'static [&'static str]) -> Self {
        Self { kept_headers, ..self }
    }
}
