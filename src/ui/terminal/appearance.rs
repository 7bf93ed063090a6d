//! What the terminal can show. Screens draw in full, and this takes away afterwards.

use ratatui::buffer::Buffer;
use ratatui::style::Color;

#[derive(Clone, Copy)]
pub struct Appearance {
    pub mouse: bool,
    pub ascii: bool,
    pub colour: bool,
}

const ASCII_REPLACEMENTS: [(&str, char); 16] = [
    ("─", '-'),
    ("›→▸", '>'),
    ("…▔", '~'),
    ("└", '`'),
    ("●•✓", '*'),
    ("·▁┄", '.'),
    ("↑▲", '^'),
    ("←", '<'),
    ("↓", 'v'),
    ("▂▃", ':'),
    ("▄▅━═", '='),
    ("▆╭╮╰╯", '+'),
    ("▇■★", '#'),
    ("│", '|'),
    ("□○", 'o'),
    ("✗", 'x'),
];

impl Appearance {
    pub fn apply(self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            if !self.colour {
                cell.set_fg(Color::Reset).set_bg(Color::Reset);
            }
            if self.ascii && !cell.symbol().is_ascii() {
                let replacement = ASCII_REPLACEMENTS.iter().find(|(symbols, _)| symbols.contains(cell.symbol()));
                cell.set_char(replacement.map_or('?', |(_, replacement)| *replacement));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ratatui::text::Line;

    use super::*;

    #[test]
    fn ascii_and_no_colour_keep_the_columns() {
        let mut buffer = Buffer::with_lines([Line::styled("›日 ─ a…", Color::Red)]);
        Appearance { mouse: false, ascii: true, colour: false }.apply(&mut buffer);
        assert_eq!(buffer.content.iter().map(ratatui::buffer::Cell::symbol).collect::<String>(), ">?  - a~");
        assert!(buffer.content.iter().all(|cell| cell.fg == Color::Reset));
    }
}
