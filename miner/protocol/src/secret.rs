//! Keeps a password out of the log when a pool or a node repeats it.

use adit_common::text;

/// A password as short as the usual `x` guards nothing, and masking it would garble every message.
const MIN_MASKED_LENGTH: usize = 4;
/// This is far more than is shown, and bounds the time that a search takes.
const MAX_SEARCHED_CHARS: usize = 16 << 10;
/// Four rounds of escaping put this many backslashes before a quote.
const MAX_BACKSLASHES: usize = 15;

/// `foreign` as [printable](text::printable) text, with `***` for each of the `secrets` in it.
/// A secret is also found where it is escaped for JSON, even several times, or for the web.
pub fn masked(foreign: &str, secrets: &[&str]) -> String {
    masked_up_to(text::MAX_SHOWN_CHARS, foreign, secrets)
}

/// The same, cut off after `most` characters. That is at most 4000.
pub fn masked_up_to(most: usize, foreign: &str, secrets: &[&str]) -> String {
    let secrets = secrets.iter().filter(|secret| secret.len() >= MIN_MASKED_LENGTH);
    let line = text::one_line(&String::from_iter(foreign.chars().take(MAX_SEARCHED_CHARS)));
    let (mut rest, mut shown) = (line.as_str(), String::new());
    // What lies beyond this is cut off below, since a character has at most four bytes.
    while shown.len() <= 4 * most
        && let Some(next) = rest.chars().next()
    {
        let ways = secrets.clone().flat_map(|secret| [(secret, false), (secret, true)]);
        let after = ways.filter_map(|(secret, is_web)| strip_secret(rest, secret, is_web));
        match after.min_by_key(|after| after.len()).filter(|after| after.len() < rest.len()) {
            Some(after) => (shown, rest) = (shown + "***", after),
            None => {
                shown.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
    }
    text::printable_up_to(most, &shown)
}

/// What follows `secret`, if `text` starts with it. Each round of escaping adds backslashes, so
/// their number is not compared. With `is_web`, a character may also be written as in a URL or in HTML.
fn strip_secret<'t>(text: &'t str, secret: &str, is_web: bool) -> Option<&'t str> {
    secret.chars().try_fold(text, |text, wanted| {
        let bare = strip_backslashes(text);
        let as_unicode = wanted.encode_utf16(&mut [0; 2]).iter().try_fold(text, |text, unit| {
            strip_code(strip_backslashes(text), 'u', 4, (*unit).into())
        });
        let as_letter = ["\tt", "\nn", "\rr", "\u{8}b", "\u{c}f"]
            .iter()
            .find_map(|pair| bare.strip_prefix(pair.strip_prefix(wanted)?))
            .filter(|_| bare.len() < text.len());
        let as_percent = (wanted.encode_utf8(&mut [0; 4]).bytes())
            .try_fold(bare, |text, byte| strip_code(text, '%', 2, byte.into()))
            .filter(|_| is_web);
        let as_itself = match wanted {
            '\\' => Some(bare),
            _ => text::shown_as(wanted).map_or(Some(bare), |shown| {
                bare.strip_prefix(|found: char| found.eq_ignore_ascii_case(&shown))
            }),
        };
        let as_entity = ["&&amp;", "<&lt;", ">&gt;", "\"&quot;", "'&#39;", "'&#x27;"]
            .iter()
            .find_map(|pair| bare.strip_prefix(pair.strip_prefix(wanted)?))
            .filter(|_| is_web);
        as_unicode.or(as_letter).or(as_percent).or(as_entity).or(as_itself)
    })
}

fn strip_backslashes(text: &str) -> &str {
    &text[text.bytes().take(MAX_BACKSLASHES).take_while(|&byte| byte == b'\\').count()..]
}

/// What follows, if `text` starts with `mark` and then `value` in so many hex `digits`.
fn strip_code(text: &str, mark: char, digits: usize, value: u32) -> Option<&str> {
    let (code, rest) = text.strip_prefix(mark)?.split_at_checked(digits)?;
    (u32::from_str_radix(code, 16) == Ok(value)).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_however_a_server_escapes_it() {
        let secret = "p\"a\\s/s\t<é😀";
        let once = serde_json::to_string(secret).unwrap();
        let twice = serde_json::to_string(&once).unwrap();
        for (echo, shown) in [
            (secret, "***"),
            (&once, "\"***\""),
            (&twice, "\"\\\"***\\\"\""),
            (r#"p\"a\\s\/s\t\u003C\u00e9\ud83d\ude00"#, "***"),
            ("p%22a%5Cs%2fs%09%3C%C3%A9%F0%9F%98%80", "***"),
            ("p\"a\\s\0/s\t<é😀", "***"),
            ("p\"a\\s/s", "p\"a\\s/s"),
        ] {
            assert_eq!(masked(&format!("bad {echo}!"), &[secret]), format!("bad {shown}!"));
        }
    }

    #[test]
    fn a_short_secret_is_left_and_a_long_text_is_cut_after_masking() {
        assert_eq!(masked("s3cr%25et s3cr%2525et", &["s3cr%25et"]), "*** ***");
        assert_eq!(masked("tr0ub&amp;dor", &["Tr0ub&dor"]), "***");
        assert_eq!(masked("extranonce", &["x"]), "extranonce");
        let shown = masked(&format!("{}hunter22", "-".repeat(597)), &["hunter22"]);
        assert!(shown.ends_with("-***"), "{shown}");
    }
}
