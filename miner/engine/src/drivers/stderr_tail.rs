//! The end of what a driver has printed, kept to explain its failure.

use adit_common::text::printable;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

/// Enough for an assertion with a compiler's stack dump after it.
const KEPT_LINES: usize = 200;
const QUOTED_LINES: usize = 3;

#[derive(Clone, Default)]
pub struct StderrTail(Arc<Mutex<VecDeque<String>>>);

impl StderrTail {
    fn lines(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.0.lock().expect("nothing panics while holding the lines")
    }

    pub fn hear(&self, line: &str) {
        let (line, mut lines) = (printable(line), self.lines());
        // Mesa says this on any machine without a desktop, and it explains no failure.
        if !line.is_empty() && !line.contains("XDG_RUNTIME_DIR") {
            if lines.len() == KEPT_LINES {
                lines.pop_front();
            }
            lines.push_back(line);
        }
    }

    /// A sentence to add to a message, or nothing if the driver was silent. It quotes from the last
    /// line that sounds fatal, or else the very end.
    pub fn quote(&self) -> String {
        let lines = self.lines();
        let is_fatal = |line: &String| {
            ["Assertion", "assertion", "LLVM ERROR", "fatal", "panicked"]
                .iter()
                .any(|word| line.contains(word))
        };
        let first =
            lines.iter().rposition(is_fatal).unwrap_or(lines.len().saturating_sub(QUOTED_LINES));
        let quoted: Vec<_> =
            lines.iter().skip(first).take(QUOTED_LINES).map(String::as_str).collect();
        if quoted.is_empty() {
            String::new()
        } else {
            format!(". Its last words: \"{}\"", quoted.join(" | "))
        }
    }

    /// What the Vulkan loader said of drivers that it could not load, each thing once.
    pub fn loader_errors(&self) -> Vec<String> {
        let lines = self.lines();
        let errors = lines.iter().filter_map(|line| line.split_once("ERROR")?.1.split_once(':'));
        let mut errors: Vec<_> = errors.map(|(_, error)| error.trim().to_owned()).collect();
        errors.sort();
        errors.dedup();
        errors
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assertion_is_quoted_even_when_a_stack_dump_follows() {
        let words = StderrTail::default();
        assert_eq!(words.quote(), "");
        (0..1000).for_each(|_| words.hear("chatter"));
        words.hear("RegAlloc.cpp:7: Assertion `spill' failed.\r");
        (0..50).for_each(|frame| words.hear(&format!("#{frame}")));
        assert_eq!(
            words.quote(),
            ". Its last words: \"RegAlloc.cpp:7: Assertion `spill' failed. | #0 | #1\""
        );
        assert_eq!(words.lines().len(), KEPT_LINES);
    }
}
