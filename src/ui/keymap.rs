//! Which key gives which command: the defaults, with the config file's changes and its own commands.

use std::collections::HashMap;
use std::sync::OnceLock;

use crossterm::event::KeyEvent;

use super::commands::{Command, all_bindings};
use super::key::Keypress;
use crate::config::{CustomCommand, KeySettings, nearest};

/// Prompts and their hints rely on these, so each keeps its command whatever the config file says.
const FIXED: [&str; 8] = ["enter", "esc", "tab", "shift-tab", "up", "down", "ctrl-c", "ctrl-z"];
/// They work in a prompt too, where a letter is text, or they are the digits.
const NOT_REMAPPED: [&str; 3] = ["quit", "suspend", "region"];

/// A process has one keyboard, and any screen may name a key.
static INSTALLED: OnceLock<Keymap> = OnceLock::new();

#[derive(Default)]
pub struct Keymap {
    commands: HashMap<Keypress, Command>,
    /// By the binding's name. The first is the one that hints name.
    keys: HashMap<&'static str, Vec<String>>,
    pub custom: Vec<CustomCommand>,
}

pub fn remappable_names() -> impl Iterator<Item = &'static str> {
    let own = all_bindings().filter(|binding| binding.default_keys.is_some());
    own.map(|binding| binding.name).filter(|name| !NOT_REMAPPED.contains(name))
}

impl Keymap {
    /// # Errors
    /// If a name or a key is unknown, or two commands have one key.
    pub fn new(KeySettings { remapped, custom }: &KeySettings) -> Result<Self, String> {
        if let Some(unknown) = remapped.keys().find(|name| !remappable_names().any(|known| known == *name)) {
            return Err(format!("[keys] has no command `{unknown}`{}", nearest(unknown, remappable_names())));
        }
        let mut keymap = Self { custom: custom.clone(), ..Self::default() };
        for (number, digit) in ('0'..='9').enumerate() {
            keymap.bind(&digit.to_string(), Command::Region(number))?;
        }
        for binding in all_bindings() {
            let Some(defaults) = binding.default_keys else { continue };
            let chosen = remapped.get(binding.name);
            let kept = defaults.split_whitespace().filter(|key| chosen.is_none() || FIXED.contains(key));
            for typed in kept.chain(chosen.into_iter().flatten().map(String::as_str)) {
                let key = keymap.bind(typed, binding.command)?;
                keymap.keys.entry(binding.name).or_default().extend(key.map(|key| key.to_string()));
            }
        }
        for (position, command) in custom.iter().enumerate() {
            keymap.bind(&command.key, Command::Custom(position))?;
        }
        Ok(keymap)
    }

    /// `None` if the command has that key already.
    fn bind(&mut self, typed: &str, command: Command) -> Result<Option<Keypress>, String> {
        let key = typed.parse().map_err(|why| format!("the key {typed:?} of `{}` {why}", self.name(command)))?;
        match self.commands.insert(key, command) {
            Some(other) if other != command => {
                let (first, second) = (self.name(other), self.name(command));
                Err(format!("`{first}` and `{second}` both have the key {typed:?}; give one of them another"))
            }
            known => Ok(known.is_none().then_some(key)),
        }
    }

    fn name(&self, command: Command) -> &str {
        match command {
            Command::Custom(position) => self.custom.get(position).map_or("", |own| &own.name),
            Command::Region(_) => "region",
            _ => command.binding().map_or("", |binding| binding.name),
        }
    }

    fn keys_of(&self, command: Command) -> Vec<&str> {
        match command {
            Command::Region(_) => vec!["1-9"],
            Command::Custom(position) => self.custom.get(position).map(|own| &*own.key).into_iter().collect(),
            _ => self.keys.get(self.name(command)).into_iter().flatten().map(String::as_str).collect(),
        }
    }

    pub fn install(self) {
        let _ = INSTALLED.set(self);
    }

    pub fn installed() -> &'static Self {
        INSTALLED.get_or_init(|| Self::new(&KeySettings::default()).unwrap_or_default())
    }
}

impl Command {
    pub fn of(key: KeyEvent) -> Option<Self> {
        Keymap::installed().commands.get(&key.into()).copied()
    }

    /// For a hint.
    pub fn key(self) -> &'static str {
        Keymap::installed().keys_of(self).into_iter().next().unwrap_or("(no key)")
    }

    /// Empty if the config file has left it none.
    pub fn keys(self) -> String {
        Keymap::installed().keys_of(self).join(" ")
    }

    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::Custom(position) => Some(&Keymap::installed().custom.get(position)?.name),
            _ => Some(self.binding()?.label),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keymap(remapped: &[(&str, &[&str])], custom_key: Option<&str>) -> Result<Keymap, String> {
        let keys = |all: &[&str]| all.iter().map(ToString::to_string).collect();
        let custom =
            custom_key.map(|key| CustomCommand { name: "Grafana".into(), key: key.into(), ..CustomCommand::default() });
        Keymap::new(&KeySettings {
            remapped: remapped.iter().map(|(name, own)| ((*name).to_owned(), keys(own))).collect(),
            custom: custom.into_iter().collect(),
        })
    }

    #[test]
    fn keys_are_swapped_dropped_and_added_to_those_that_are_fixed() {
        let changed = keymap(
            &[("logs", &["L"]), ("latest", &["l"]), ("shell", &[]), ("up", &["Ctrl+P"]), ("why", &["f2"])],
            Some("x"),
        );
        let changed = changed.unwrap();
        let command = |typed: &str| changed.commands.get(&typed.parse().unwrap()).copied();
        assert_eq!(
            ["shift-l", "l", "x", "k"].map(command),
            [Some(Command::Logs), Some(Command::Now), Some(Command::Custom(0)), None]
        );
        assert_eq!(changed.keys_of(Command::Move(crate::ui::commands::Motion::Up)), ["↑", "ctrl-p"]);
        assert_eq!(changed.keys_of(Command::Wrap), ["f2"]);
    }

    #[test]
    fn a_clash_names_both_commands_and_other_mistakes_name_theirs() {
        let problem = |remapped, custom| keymap(remapped, custom).err().unwrap();
        assert!(problem(&[("logs", &["x"])], None).starts_with("`logs` and `shell` both have the key \"x\""));
        assert!(problem(&[], Some("G")).starts_with("`end` and `Grafana` both"));
        assert!(problem(&[("logs", &["3"])], None).starts_with("`region` and `logs` both"));
        assert!(problem(&[("open", &[]), ("logs", &["enter"])], None).starts_with("`logs` and `open` both"));
        assert!(problem(&[("log", &["x"])], None).ends_with("(did you mean `logs`?)"));
        assert!(problem(&[("logs", &["ctrl-m"])], None).contains("of `logs` reaches a program as enter"));
        assert!(problem(&[("logs", &["hyper-l"])], None).contains("is not a key"));
    }
}
