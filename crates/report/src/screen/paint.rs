//! Turns drawn cells into lines of text, with only the styles and characters that a terminal has.

use ratatui::{
    buffer::{Buffer, Cell},
    style::{Color, Modifier},
    text::Span,
};

/// What a terminal can show, and its user wants.
#[derive(Clone, Copy, Debug, Default)]
pub struct Looks {
    pub has_colour: bool,
    pub has_unicode: bool,
}

const PLAIN: &str = "\x1b[0m";

pub fn lines(buffer: &Buffer, looks: Looks) -> Vec<String> {
    buffer.content.chunks(usize::from(buffer.area.width).max(1)).map(|cells| line(cells, looks)).collect()
}

fn line(cells: &[Cell], looks: Looks) -> String {
    let end = cells.iter().rposition(|cell| cell.symbol() != " ").map_or(0, |last| last + 1);
    let (mut text, mut style, mut hidden) = (String::new(), PLAIN.to_owned(), 0);
    for cell in &cells[..end] {
        // The cell after a wide character lies under it.
        if hidden > 0 {
            hidden -= 1;
            continue;
        }
        if looks.has_colour && cell.symbol() != " " && style != style_of(cell) {
            style = style_of(cell);
            text += &style;
        }
        if looks.has_unicode {
            hidden = Span::raw(cell.symbol()).width().saturating_sub(1);
            text.extend(cell.symbol().chars().filter(|&character| !acts_on_terminal(character)));
        } else {
            text.extend(cell.symbol().chars().next().map(ascii));
        }
    }
    if style == PLAIN { text } else { text + PLAIN }
}

fn style_of(cell: &Cell) -> String {
    let weight = match cell.modifier {
        modifier if modifier.contains(Modifier::BOLD) => ";1",
        modifier if modifier.contains(Modifier::DIM) => ";2",
        _ => "",
    };
    let colour = match cell.fg {
        Color::Red => ";31",
        Color::Green => ";32",
        Color::Yellow => ";33",
        Color::Blue => ";34",
        Color::Cyan => ";36",
        _ => "",
    };
    format!("\x1b[0{weight}{colour}m")
}

fn acts_on_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn ascii(character: char) -> char {
    match character {
        ' '..='~' => character,
        '─' | '╸' => '-',
        '━' => '=',
        '│' => '|',
        '└' => '+',
        '…' => '~',
        '\u{2800}' => ' ',
        '\u{2801}'..='\u{28ff}' => '*',
        _ => '?',
    }
}
