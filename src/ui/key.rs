//! A key with its modifiers, as the config file and the help write it.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const NAMED: [(&str, KeyCode); 16] = [
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("shift-tab", KeyCode::BackTab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("pgup", KeyCode::PageUp),
    ("pgdn", KeyCode::PageDown),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
];
const MODIFIERS: [(&str, KeyModifiers); 3] =
    [("ctrl", KeyModifiers::CONTROL), ("alt", KeyModifiers::ALT), ("shift", KeyModifiers::SHIFT)];

/// Shift is in the code, as a capital letter or as `BackTab`, and never among the modifiers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Keypress(KeyCode, KeyModifiers);

impl From<KeyEvent> for Keypress {
    fn from(event: KeyEvent) -> Self {
        Self(event.code, event.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT))
    }
}

impl FromStr for Keypress {
    /// It follows the key in a sentence.
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        const UNKNOWN: &str = "is not a key such as \"L\", \"ctrl-l\", \"alt-l\", \"f5\" or \"space\"";
        let (mut rest, mut modifiers) = (if typed == " " { typed } else { typed.trim() }, KeyModifiers::NONE);
        while let Some((prefix, after)) = rest.split_once(['-', '+']).filter(|(prefix, _)| !prefix.is_empty()) {
            modifiers |= MODIFIERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(prefix)).ok_or(UNKNOWN)?.1;
            rest = after;
        }
        let named = NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(rest)).map(|(_, code)| *code);
        let function =
            rest.strip_prefix(['f', 'F']).and_then(|number| number.parse().ok()).filter(|own| (1..=12).contains(own));
        let character = rest.parse().ok().filter(|own: &char| !own.is_control()).map(KeyCode::Char);
        let code = named.or(function.map(KeyCode::F)).or(character).ok_or(UNKNOWN)?;
        let code = match (code, modifiers.contains(KeyModifiers::CONTROL), modifiers.contains(KeyModifiers::SHIFT)) {
            (KeyCode::Char('j' | 'J' | 'm' | 'M'), true, _) => return Err("reaches a program as enter"),
            (KeyCode::Char('i' | 'I'), true, _) => return Err("reaches a program as tab"),
            (KeyCode::Char(letter), true, false) if letter.is_ascii_alphabetic() => {
                KeyCode::Char(letter.to_ascii_lowercase())
            }
            (KeyCode::Char(letter), false, true) if letter.is_ascii_alphabetic() => {
                KeyCode::Char(letter.to_ascii_uppercase())
            }
            (KeyCode::Tab, false, true) => KeyCode::BackTab,
            (KeyCode::Char(_), true, _) | (_, _, true) => return Err("is not one that every terminal sends"),
            _ => code,
        };
        Ok(Self(code, modifiers - KeyModifiers::SHIFT))
    }
}

impl fmt::Display for Keypress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, _) in MODIFIERS.iter().filter(|(_, modifier)| self.1.contains(*modifier)) {
            write!(f, "{name}-")?;
        }
        match (self.0, NAMED.iter().find(|(_, code)| *code == self.0)) {
            (KeyCode::Up, _) => f.write_str("↑"),
            (KeyCode::Down, _) => f.write_str("↓"),
            (KeyCode::Left, _) => f.write_str("←"),
            (KeyCode::Right, _) => f.write_str("→"),
            (_, Some((name, _))) => f.write_str(name),
            (KeyCode::F(number), _) => write!(f, "f{number}"),
            (other, _) => write!(f, "{other}"),
        }
    }
}
