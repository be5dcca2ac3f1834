//! A *convention* is a way of writing that holds for a whole file: its decimal separator, or its order of day and month.

use rules::text::{excerpt, label};
use serde::Serialize;

use crate::reports::Fault;

/// What a value can mean.
pub enum Reading<T, C> {
    /// The same under either convention.
    Plain(T),
    /// It makes sense under this convention only, so it shows which one the file follows.
    Only(C, T),
    Either([(C, T); 2]),
}

impl<T, C> Reading<T, C> {
    #[inline(always)]
    pub fn try_map<U>(self, change: impl Fn(T) -> Option<U>) -> Option<Reading<U, C>> {
        Some(match self {
            Self::Plain(value) => Reading::Plain(change(value)?),
            Self::Only(way, value) => Reading::Only(way, change(value)?),
            Self::Either([(one, first), (other, second)]) => {
                Reading::Either([(one, change(first)?), (other, change(second)?)])
            }
        })
    }
}

pub struct Convention<C> {
    setting: &'static str,
    chosen: Option<C>,
    /// The value that showed it, unless a setting did.
    shown_by: Option<String>,
}

impl<C: Copy + PartialEq + Serialize> Convention<C> {
    pub fn new(setting: &'static str, chosen: Option<C>) -> Self {
        Self { setting, chosen, shown_by: None }
    }

    pub fn is_known(&self) -> bool {
        self.chosen.is_some()
    }

    /// `None` while nothing has decided between two readings.
    #[inline(always)]
    pub fn settle<T>(&mut self, reading: Reading<T, C>, text: &str) -> Result<Option<T>, Fault> {
        match reading {
            Reading::Plain(value) => Ok(Some(value)),
            Reading::Either(both) => Ok(both.into_iter().find(|(way, _)| Some(*way) == self.chosen).map(|one| one.1)),
            Reading::Only(way, value) => match self.chosen {
                Some(chosen) if chosen != way => Err(self.contradiction(chosen, way, text)),
                Some(_) => Ok(Some(value)),
                None => {
                    self.chosen = Some(way);
                    self.shown_by = Some(excerpt(text));
                    Ok(Some(value))
                }
            },
        }
    }

    #[cold]
    fn contradiction(&self, chosen: C, way: C, text: &str) -> Fault {
        let needs = format!("{:?} needs {} = {:?}", excerpt(text), self.setting, label(&way));
        match &self.shown_by {
            Some(other) => format!("{needs}, but {other:?} in the same file needs {:?}", label(&chosen)),
            None => format!("{needs}, but it is set to {:?}", label(&chosen)),
        }
    }

    /// What to tell someone whose file never decides.
    pub fn question(&self, text: &str, ways: [C; 2]) -> Fault {
        let ([one, other], setting) = (ways.map(|way| label(&way)), self.setting);
        format!(
            "{:?} can be read in two ways and nothing else in the file decides; set {setting} = {one:?} or {other:?} \
             in [sources.<name>.report], or pass --{}",
            excerpt(text),
            setting.replace('_', "-"),
        )
    }
}
