//! What changing a variable's item and changing a Consul key share. No value is ever put into a sentence.

mod readers;

pub use self::readers::planned_for_readers;
use super::intent::Withheld;
use crate::actions::prelude::*;
use crate::config::store::read_text;

/// `None` where there is no such item or key.
pub type StoredValue = Option<Vec<u8>>;

#[derive(Clone, Debug)]
pub enum NewValue {
    /// The editor has yet to be opened.
    Unwritten,
    FromFile(Withheld<String>),
    /// The second value takes the place of the first, and of no other.
    Replacing(Withheld<[StoredValue; 2]>),
}

fn require_text(text: &str, source: &str) -> Result<()> {
    require!(
        !text.contains(['\0', char::REPLACEMENT_CHARACTER]),
        "{source} is not text in UTF-8, or in UTF-16 with a byte order mark"
    );
    Ok(())
}

/// Editors and `echo` end a file with a line break, and some write CRLF. Both stay only if the old value had them.
fn as_meant(text: &str, old: Option<&[u8]>) -> Vec<u8> {
    let had_crlf = old.is_some_and(|old| old.windows(2).any(|pair| pair == b"\r\n"));
    let text = if had_crlf { text.to_owned() } else { text.replace("\r\n", "\n") };
    let bare = text.strip_suffix('\n').map_or(&*text, |rest| rest.trim_end_matches('\r'));
    let keeps_break = old.map_or(bare.contains('\n'), |old| old.ends_with(b"\n"));
    if keeps_break { &*text } else { bare }.into()
}

impl NewValue {
    pub fn from_file(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::Unwritten) };
        let text = read_text(path).map_err(|error| Refusal(format!("{}: {error}", path.display())))?;
        require_text(&text, &path.display().to_string())?;
        Ok(Self::FromFile(Withheld(text)))
    }

    pub async fn from_editor(runner: &ActionRunner, old: StoredValue) -> Result<Self> {
        let shown = String::from_utf8_lossy(old.as_deref().unwrap_or_default());
        require_text(&shown, "its value")?;
        let text = runner.edit("value", &shown).await?;
        require_text(&text, "what the editor saved")?;
        require!(!text.trim().is_empty(), "the file was left empty, so there is nothing to send");
        let new = as_meant(&text, old.as_deref());
        Ok(Self::replacing(old, Some(new)))
    }

    pub fn replacing(old: StoredValue, new: StoredValue) -> Self {
        Self::Replacing(Withheld([old, new]))
    }

    /// What to write, given what the leader has now.
    pub fn over(&self, stored: &StoredValue) -> Result<StoredValue> {
        let new = match self {
            Self::Unwritten => return Err(Refusal("it has yet to be edited".into())),
            Self::FromFile(text) => Some(as_meant(&text.0, stored.as_deref())),
            Self::Replacing(Withheld([old, new])) => {
                require!(old == stored, "someone else has changed it in the meantime");
                new.clone()
            }
        };
        require!(new != *stored, "it already has that value");
        Ok(new)
    }
}

/// The verb for the title, and the word for the diff.
pub fn words_for(old: &StoredValue, new: &StoredValue) -> (&'static str, &'static str) {
    match (old, new) {
        (None, _) => ("create", "added"),
        (_, None) => ("remove", "removed"),
        (_, Some(value)) if value.is_empty() => ("set", "emptied"),
        _ => ("set", "changed"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_the_same_value_however_it_was_saved() {
        let meant = |text, old: Option<&str>| String::from_utf8(as_meant(text, old.map(str::as_bytes))).unwrap();
        for saved in ["20", "20\n", "20\r\n"] {
            assert_eq!([meant(saved, Some("2O")), meant(saved, None)], ["20", "20"]);
        }
        assert_eq!([meant("a\r\nb\r\n", Some("x\n")), meant("a\nb\n", None)], ["a\nb\n", "a\nb\n"]);
        assert_eq!([meant("a\r\nb\r\n", Some("x\r\ny")), meant(" a ", Some("x\n"))], ["a\r\nb", " a "]);
    }

    #[test]
    fn a_value_from_the_editor_replaces_only_the_one_that_was_shown() {
        let edit = NewValue::replacing(Some(b"1".into()), Some(b"2".into()));
        assert_eq!(edit.over(&Some(b"1".into())), Ok(Some(b"2".into())));
        assert!(edit.over(&Some(b"3".into())).is_err() && edit.over(&None).is_err());
    }
}
