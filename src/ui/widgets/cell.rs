//! One value in a table. It is formatted only if its row is on screen.

use std::borrow::Cow;

use ratatui::text::Span;

use super::theme::Tone;
use crate::cluster::{HealthCounts, Text, Time, brief};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    /// Not known, or not applicable.
    Nothing,
    Number(u64),
    /// `have/want`
    Share(u64, u64),
    Age(std::cmp::Reverse<Time>),
    Clock(Time),
    /// Shown short, matched in full.
    Id(Text),
    Text(Text),
    /// A number to sort by, and pieces that each have a tone of their own.
    Picture(u64, Vec<(String, Tone)>),
}

#[derive(Clone)]
pub struct Cell {
    pub value: Value,
    pub tone: Tone,
}

impl Cell {
    pub const NOTHING: Self = Self { value: Value::Nothing, tone: Tone::Faint };

    fn plain(value: Value) -> Self {
        Self { value, tone: Tone::Plain }
    }

    pub fn text(text: impl Into<Text>) -> Self {
        text.into().non_empty().map_or(Self::NOTHING, |text| Self::plain(Value::Text(text)))
    }

    pub fn status<'a, S>(status: &'a S) -> Self
    where
        &'a S: Into<Text> + Into<Tone>,
    {
        Self::text(status).toned(status)
    }

    pub fn id(id: &Text) -> Self {
        Self::plain(Value::Id(id.clone()))
    }

    pub fn number(number: impl TryInto<u64>) -> Self {
        number.try_into().map_or(Self::NOTHING, |number| Self::plain(Value::Number(number)))
    }

    pub fn share(have: usize, want: usize) -> Self {
        Self { value: Value::Share(have as u64, want as u64), tone: Tone::plain_if(have >= want) }
    }

    pub fn age(since: Time) -> Self {
        Self::plain(Value::Age(std::cmp::Reverse(since)))
    }

    pub fn clock(at: Time) -> Self {
        Self { value: Value::Clock(at), tone: Tone::Faint }
    }

    pub fn toned(self, tone: impl Into<Tone>) -> Self {
        Self { tone: tone.into(), ..self }
    }

    pub fn show(&self, now: Time) -> Cow<'_, str> {
        match &self.value {
            Value::Nothing => "-".into(),
            Value::Number(number) => number.to_string().into(),
            Value::Share(have, want) => format!("{have}/{want}").into(),
            Value::Age(since) => brief(now.since(since.0)).into(),
            Value::Clock(at) => at.clock_seen_from(now).into(),
            Value::Id(id) => id.short().into(),
            Value::Text(text) => Cow::Borrowed(text),
            Value::Picture(_, pieces) => pieces.iter().map(|(piece, _)| &**piece).collect(),
        }
    }

    pub fn picture(order: u64, pieces: Vec<(String, Tone)>) -> Self {
        Self::plain(Value::Picture(order, pieces))
    }

    pub fn spans(&self, now: Time) -> Vec<Span<'static>> {
        match &self.value {
            Value::Picture(_, pieces) => {
                pieces.iter().map(|(piece, tone)| Span::styled(piece.clone(), *tone)).collect()
            }
            _ => vec![Span::styled(self.show(now).into_owned(), self.tone)],
        }
    }

    /// What a filter sees of it.
    pub fn searchable(&self) -> &str {
        if let Value::Id(text) | Value::Text(text) = &self.value { text } else { "" }
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(cell: Option<T>) -> Self {
        cell.map_or(Self::NOTHING, Into::into)
    }
}

impl From<HealthCounts> for Cell {
    fn from(counts: HealthCounts) -> Self {
        match counts.unknown {
            0 => Self::share(counts.healthy, counts.wanted),
            _ => Self::text(counts.to_string()).toned(Tone::plain_if(!counts.is_short())),
        }
    }
}
