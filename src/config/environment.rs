//! The variables that the `nomad` and `consul` CLIs honour, and the XDG directories.

use std::collections::BTreeMap;
use std::path::PathBuf;

use etcetera::base_strategy::{BaseStrategy, Xdg};

use super::ConfigError;

#[derive(Clone, Default)]
pub struct Environment {
    variables: BTreeMap<String, String>,
    /// `None` for a user with no home directory, and for the demo, which must not see the user's files.
    directories: Option<Xdg>,
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self {
            variables: pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            directories: None,
        }
    }
}

impl Environment {
    pub fn of_process() -> Self {
        let variables =
            std::env::vars_os().map(|(k, v)| (k.to_string_lossy().into_owned(), v.to_string_lossy().into_owned()));
        Self { variables: variables.collect(), directories: Xdg::new().ok() }
    }

    /// Trimmed, since an env file saved on Windows leaves a carriage return. Empty counts as unset.
    pub fn get(&self, name: &str) -> Option<String> {
        self.variables.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.directories.as_ref().map(|xdg| xdg.home_dir().into())
    }

    pub fn config_directory(&self) -> Option<PathBuf> {
        Some(self.directories.as_ref().map(Xdg::config_dir).or(self.path("XDG_CONFIG_HOME"))?.join("nomadscope"))
    }

    pub fn state_directory(&self) -> Option<PathBuf> {
        Some(self.directories.as_ref().and_then(Xdg::state_dir).or(self.path("XDG_STATE_HOME"))?.join("nomadscope"))
    }

    /// For the audit log.
    pub fn user(&self) -> String {
        let named = ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| self.get(name));
        named.or_else(|| whoami::username().ok()).unwrap_or_else(|| "unknown".into())
    }

    pub(super) fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    pub(super) fn switch(&self, name: &str) -> Result<Option<bool>, ConfigError> {
        let parse = |value: String| match value.to_ascii_lowercase().as_str() {
            "1" | "t" | "true" | "yes" | "on" => Ok(true),
            "0" | "f" | "false" | "no" | "off" => Ok(false),
            _ => Err(ConfigError(format!("{name} is {value:?}; set it to true or false"))),
        };
        self.get(name).map(parse).transpose()
    }
}
