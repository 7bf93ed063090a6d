//! Keeps the colours of a line that a task wrote, and drops every other escape sequence.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use ratatui::style::{Color, Style};

use crate::cluster::printable;

pub type Glyph = (char, Style);

#[derive(Default)]
struct Painter {
    style: Style,
    glyphs: Vec<Glyph>,
}

pub fn glyphs(raw: &str) -> Vec<Glyph> {
    let (mut parser, mut painter) = (Parser::<DefaultCharAccumulator>::new(), Painter::default());
    for byte in raw.trim_end_matches('\r').bytes() {
        parser.advance(&mut painter, byte);
    }
    painter.glyphs
}

pub fn plain(raw: &str) -> String {
    glyphs(raw).into_iter().map(|(character, _)| character).collect()
}

impl Perform for Painter {
    fn print(&mut self, character: char) {
        self.glyphs.push((printable(character), self.style));
    }

    fn execute(&mut self, byte: u8) {
        let spaces = match byte {
            b'\t' => 4 - self.glyphs.len() % 4,
            b'\r' => 1,
            _ => 0,
        };
        self.glyphs.extend(std::iter::repeat_n((' ', self.style), spaces));
    }

    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], _ignore: bool, action: u8) {
        let mut codes = parameters.iter().flatten().map(|code| u8::try_from(*code).unwrap_or(u8::MAX));
        while action == b'm'
            && intermediates.is_empty()
            && let Some(code) = codes.next()
        {
            let style = self.style;
            self.style = match code {
                0 => Style::new(),
                1 => style.bold(),
                2 => style.dim(),
                3 => style.italic(),
                4 => style.underlined(),
                22 => style.not_bold().not_dim(),
                23 => style.not_italic(),
                24 => style.not_underlined(),
                30..=37 => style.fg(Color::Indexed(code - 30)),
                40..=47 => style.bg(Color::Indexed(code - 40)),
                90..=97 => style.fg(Color::Indexed(code - 82)),
                100..=107 => style.bg(Color::Indexed(code - 92)),
                38 => style.fg(extended(&mut codes).unwrap_or_default()),
                48 => style.bg(extended(&mut codes).unwrap_or_default()),
                39 => style.fg(Color::Reset),
                49 => style.bg(Color::Reset),
                _ => style,
            };
        }
    }
}

fn extended(codes: &mut impl Iterator<Item = u8>) -> Option<Color> {
    match codes.next()? {
        5 => Some(Color::Indexed(codes.next()?)),
        _ => Some(Color::Rgb(codes.next()?, codes.next()?, codes.next()?)),
    }
}

#[cfg(test)]
mod tests {
    use ratatui::style::Color;

    use super::*;

    #[test]
    fn colours_stay_and_nothing_else_does() {
        let raw = "\x1b[2J\x1b]0;title\x07\x1b[31ma\x1b[0m\x1b]52;c;aGk=\x1b\\\x1b[38;5;200m日\x08\x1b[1;1H\u{202e}\r";
        assert_eq!(plain(raw), "a日\u{fffd}");
        let colours: Vec<_> = glyphs(raw).iter().map(|(_, style)| style.fg).collect();
        assert_eq!(colours[..2], [Some(Color::Indexed(1)), Some(Color::Indexed(200))]);
    }
}
