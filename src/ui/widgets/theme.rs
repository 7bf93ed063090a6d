//! Colours, from the terminal's own sixteen so that they suit dark and light. Colour is never the only signal.

use ratatui::style::{Color, Modifier, Style};

use crate::cluster::{self, Colour, Finding, Health, Severity};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    #[default]
    Plain,
    Faint,
    Strong,
    Accent,
    Good,
    Caution,
    /// Wrong now.
    Bad,
}

pub const SELECTED: Style = Style::new().fg(Color::Cyan).add_modifier(Modifier::REVERSED);

/// Tell the allocations of a merged log apart. Red and yellow would mean trouble.
pub const SOURCES: [Color; 8] = [
    Color::Cyan,
    Color::Magenta,
    Color::Green,
    Color::Blue,
    Color::LightCyan,
    Color::LightMagenta,
    Color::LightGreen,
    Color::LightBlue,
];

impl Tone {
    pub const fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Faint => Style::new().add_modifier(Modifier::DIM),
            Self::Strong => Style::new().add_modifier(Modifier::BOLD),
            Self::Accent => Style::new().fg(Color::Cyan),
            Self::Good => Style::new().fg(Color::Green),
            Self::Caution => Style::new().fg(Color::Yellow),
            Self::Bad => Style::new().fg(Color::Red).add_modifier(Modifier::BOLD),
        }
    }

    pub const fn badge(self) -> Style {
        self.style().add_modifier(Modifier::REVERSED).add_modifier(Modifier::BOLD)
    }

    pub const fn plain_if(fine: bool) -> Self {
        if fine { Self::Plain } else { Self::Caution }
    }
}

pub fn badge_in(colour: Colour) -> Style {
    Tone::Plain.badge().fg(match colour {
        Colour::Red => Color::Red,
        Colour::Yellow => Color::Yellow,
        Colour::Green => Color::Green,
        Colour::Blue => Color::Blue,
        Colour::Magenta => Color::Magenta,
        Colour::Cyan => Color::Cyan,
    })
}
impl From<Tone> for Style {
    fn from(tone: Tone) -> Self {
        tone.style()
    }
}

impl From<Severity> for Tone {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Info => Self::Plain,
            Severity::Warning => Self::Caution,
            Severity::Critical => Self::Bad,
        }
    }
}

impl From<&Finding> for Tone {
    fn from(finding: &Finding) -> Self {
        if finding.is_confirmed() { finding.signal.severity.into() } else { Self::Faint }
    }
}

impl From<Health> for Tone {
    fn from(health: Health) -> Self {
        match health {
            Health::Unreported | Health::Maintenance => Self::Faint,
            Health::Passing => Self::Good,
            Health::Warning => Self::Caution,
            Health::Critical => Self::Bad,
        }
    }
}

/// Gives each status of an enum its tone. Those that are not listed are under way or unknown, and call for caution.
macro_rules! status_tones {
    ($($status:ident { $($($variant:ident)|+ => $tone:ident),* })*) => {$(
        impl From<&cluster::$status> for Tone {
            fn from(status: &cluster::$status) -> Self {
                match status {
                    $($(cluster::$status::$variant)|+ => Self::$tone,)*
                    _ => Self::Caution,
                }
            }
        }
    )*};
}

status_tones! {
    ClientStatus { Running => Good, Complete => Faint, Failed | Lost => Bad }
    TaskStatus { Running => Good, Dead => Faint }
    JobStatus { Running => Good, Dead => Faint }
    NodeStatus { Ready => Good, Down => Bad }
    EvaluationStatus { Complete => Faint, Failed => Bad }
    DeploymentStatus { Running | Successful => Good, Cancelled => Faint, Failed => Bad }
}
