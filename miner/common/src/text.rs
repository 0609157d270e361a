//! Text for people: foreign text made safe to show, and numbers made easy to read.

/// The most characters of a pool's or a driver's text that are shown.
pub const MAX_SHOWN_CHARS: usize = 600;

/// Text in any of the Unicode forms that Notepad saves.
pub fn decode(bytes: &[u8]) -> std::io::Result<String> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged { Err(std::io::Error::other("it is not UTF-8 text")) } else { Ok(text.into()) }
}

/// Whether a character could move the cursor, start a line or reorder the text around it.
fn is_unruly(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// What stands for a character in [`one_line`], if anything does.
pub fn shown_as(c: char) -> Option<char> {
    Some(if c.is_whitespace() { ' ' } else { c }).filter(|&c| !is_unruly(c))
}

/// `text` as one line with no control characters.
pub fn one_line(text: &str) -> String {
    text.chars().filter_map(shown_as).collect()
}

/// Text from a pool or a driver as one line of limited length.
pub fn printable(text: &str) -> String {
    printable_up_to(MAX_SHOWN_CHARS, text)
}

pub fn printable_up_to(most_chars: usize, text: &str) -> String {
    let mut line = one_line(text.trim());
    if let Some((cut, _)) = line.char_indices().nth(most_chars) {
        line.replace_range(cut.., "...");
    }
    line
}

/// A number that is not negative, to `digits` significant digits.
fn significant(value: f64, digits: i32) -> String {
    let whole_digits = if value > 0.0 { value.log10().floor() as i32 + 1 } else { digits };
    format!("{value:.*}", (digits - whole_digits).max(0) as usize)
}

/// Hashes a second, such as `10.24 MH/s`.
pub fn rate(per_second: f64) -> String {
    let units = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (scale, prefix) = units.into_iter().find(|unit| per_second >= unit.0).unwrap_or((1.0, ""));
    format!("{} {prefix}H/s", significant(per_second / scale, 4))
}

/// A difficulty, such as `0.0312` or `65536`.
pub fn difficulty(value: f64) -> String {
    match value {
        1e-6..1e12 if value.fract() == 0.0 => value.to_string(),
        1e-6..100.0 => significant(value, 3).trim_end_matches('0').trim_end_matches('.').into(),
        100.0..1e12 => format!("{value:.0}"),
        _ => format!("{value:.2e}"),
    }
}

/// A length of time that may be far beyond what a `Duration` holds, such as `3.2 min`.
pub fn span(seconds: f64) -> String {
    const YEAR: f64 = 365.25 * 86400.0;
    let (scale, unit) = match seconds {
        ..1.0 => (1e-3, "ms"),
        ..120.0 => (1.0, "s"),
        ..7200.0 => (60.0, "min"),
        ..172_800.0 => (3600.0, "h"),
        ..YEAR => (86400.0, "days"),
        _ if seconds < 1000.0 * YEAR => (YEAR, "years"),
        _ => return "over 1000 years".into(),
    };
    format!("{} {unit}", significant(seconds / scale, 2))
}

/// An amount of memory, such as `8.25 GiB`.
pub fn bytes(bytes: u64) -> String {
    let (shift, unit) = match bytes >> 20 {
        0 => (10, "KiB"),
        1..1024 => (20, "MiB"),
        _ => (30, "GiB"),
    };
    format!("{} {unit}", significant(bytes as f64 / f64::from(1 << shift), 3))
}

/// A count with its noun, such as `1 thread`, `2 threads` or `2 hashes`.
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    let plural = if noun.ends_with("sh") { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { plural })
}

/// Lines of cells in columns, which are as wide as their widest cell.
pub fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; COLUMNS]| {
        let cells = (0..COLUMNS).map(|i| format!("{:1$}  ", row[i], width(i)));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_becomes_one_short_plain_line() {
        assert_eq!(printable(" a\x1b[2Jb\r\nc\u{9b}\u{202e}é\0\n"), "a[2Jb  cé");
        assert_eq!(printable(&"é".repeat(5000)), "é".repeat(MAX_SHOWN_CHARS) + "...");
    }

    #[test]
    fn numbers_read_well_at_every_size() {
        assert_eq!([0.0, 17_140.0, 10.236e6].map(rate), ["0 H/s", "17.14 kH/s", "10.24 MH/s"]);
        assert_eq!(
            [0.03125, 0.5, 9.9999, 10.0, 60.686, 1234.5678, 1e300, 1e-300].map(difficulty),
            ["0.0312", "0.5", "10", "10", "60.7", "1235", "1.00e300", "1.00e-300"]
        );
        assert_eq!(
            [0.0204, 3.82, 600.0, 1e6, f64::INFINITY].map(span),
            ["20 ms", "3.8 s", "10 min", "12 days", "over 1000 years"]
        );
        assert_eq!([48 << 10, 128 << 20, 33 << 28].map(bytes), ["48.0 KiB", "128 MiB", "8.25 GiB"]);
    }
}
