//! A *reference* says where a secret is kept. Settings and logs hold references, and never secrets.

use std::fmt;

use serde::Deserialize;

use crate::error::Result;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum Reference {
    Env(String),
    File(String),
    Stored(Service, String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Service {
    Ssm,
    SecretsManager,
}

impl TryFrom<String> for Reference {
    type Error = &'static str;

    // The message never repeats the text, which may be a secret pasted by mistake.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split_once(':').filter(|(_, name)| !name.is_empty()) {
            Some(("env", name)) => Ok(Self::Env(name.into())),
            Some(("file", path)) => Ok(Self::File(path.into())),
            Some(("ssm", name)) => Ok(Self::Stored(Service::Ssm, name.into())),
            Some(("secretsmanager", id)) => Ok(Self::Stored(Service::SecretsManager, id.into())),
            _ => Err("expected a reference: env:NAME, file:PATH, ssm:NAME or secretsmanager:ID"),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "env:{name}"),
            Self::File(path) => write!(f, "file:{path}"),
            Self::Stored(Service::Ssm, name) => write!(f, "ssm:{name}"),
            Self::Stored(Service::SecretsManager, id) => write!(f, "secretsmanager:{id}"),
        }
    }
}
