//! What a pool means when it says no. Pools agree on neither codes nor words, so both are looked at.

/// A reply that says no. `text` is the pool's own, and may be empty.
#[derive(Debug, Default, PartialEq)]
pub struct Refusal {
    pub code: Option<i64>,
    pub text: String,
    /// Whether its result is `false`, and not merely missing.
    pub is_false: bool,
}

const JOB_NOT_FOUND: i64 = 21;
const LOW_DIFFICULTY: i64 = 23;
const UNAUTHORIZED: i64 = 24;
/// A reason is a few words, however long its text is.
const MAX_READ_CHARS: usize = 500;

impl Refusal {
    /// Its words in lower case, however the pool joins them, and then `$` for the end.
    fn words(&self) -> Vec<String> {
        let (mut spaced, mut previous) = (String::new(), ' ');
        for c in self.text.chars().take(MAX_READ_CHARS) {
            spaced.extend((previous.is_lowercase() && c.is_uppercase()).then_some(' '));
            spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
            previous = c;
        }
        spaced.split_whitespace().chain(["$"]).map(String::from).collect()
    }

    fn says(&self, phrases: &[&str]) -> bool {
        has_phrase(&self.words(), phrases)
    }

    /// Whether one of the `things` has one of the phrases right before it, as in "invalid LTC address",
    /// or soon after it, as in "worker 'a.1' does not exist".
    fn calls(&self, things: &[&str], phrases_before: &[&str], phrases_after: &[&str]) -> bool {
        let words = self.words();
        (0..words.len()).filter(|&at| things.contains(&&*words[at])).any(|at| {
            has_phrase(&words[at.saturating_sub(2)..at], phrases_before)
                || has_phrase(&words[at + 1..words.len().min(at + 7)], phrases_after)
        })
    }

    /// Whether a share was refused only because its job had ended.
    pub fn is_stale(&self) -> bool {
        let before = ["invalid", "unknown", "expired", "no such", "old", "obsolete"];
        let after =
            ["not found", "not exist", "expired", "too old", "obsolete", "unknown $", "invalid $"];
        self.code == Some(JOB_NOT_FOUND)
            || self.says(&["stale", "share is too old"])
            || self.calls(&["job", "jobid", "work"], &before, &after)
    }

    pub fn is_for_low_difficulty(&self) -> bool {
        self.code == Some(LOW_DIFFICULTY) || self.says(&["low diff", "above target", "high hash"])
    }

    /// Whether a login was clearly refused for its user name or password. Any other refusal may be temporary.
    pub fn blames_the_login(&self) -> bool {
        let login = [
            "password",
            "pass",
            "credentials",
            "user",
            "username",
            "worker",
            "workername",
            "account",
            "address",
            "wallet",
            "login",
        ];
        let before =
            ["invalid", "valid", "wrong", "bad", "incorrect", "unknown", "no such", "missing"];
        let after =
            ["not found", "not exist", "invalid", "not valid", "incorrect", "wrong $", "unknown $"];
        let passing = [
            "full",
            "busy",
            "again",
            "later",
            "too many",
            "limit",
            "capacity",
            "maintenance",
            "temporar",
            "timeout",
            "timed out",
            "unavailable",
            "not ready",
            "sync",
            "overload",
            "internal",
            "database",
            "gateway",
            "restart",
            "banned",
        ];
        if self.text.is_empty() {
            return self.code.map_or(self.is_false, |code| code == UNAUTHORIZED);
        }
        let is_clear = self.calls(&login, &before, &after)
            || self.says(&[
                "unauthori",
                "not authori",
                "authentication fail",
                "authorization fail",
            ]);
        is_clear && !self.says(&passing)
    }
}

/// A phrase has to start where a word does, and may end inside one.
fn has_phrase(words: &[String], phrases: &[&str]) -> bool {
    let text = format!(" {}", words.join(" "));
    phrases.iter().any(|phrase| text.contains(&format!(" {phrase}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(code: i64, text: &str) -> Refusal {
        Refusal { code: Some(code), text: text.into(), is_false: false }
    }

    #[test]
    fn a_share_of_an_ended_job_is_stale_in_any_words() {
        for text in [
            "Job '1' not found",
            "Invalid JobID",
            "Invalid job id",
            "job expired",
            "Invalid share: job not found",
            "Job id 1 does not exist",
            "Work not found",
            "Obsolete job",
            "invalid-job-id",
            "InvalidJobId",
            "job_not_found",
            "Job ID invalid",
            "unknown-work",
            "STALE",
        ] {
            assert!(refusal(-1, text).is_stale(), "{text}");
        }
        for text in [
            "Invalid nonce for job 1",
            "Duplicate share",
            "Job 1 has an invalid nonce",
            "Invalid share",
            "user not found",
        ] {
            assert!(!refusal(20, text).is_stale(), "{text}");
        }
    }

    #[test]
    fn only_a_clear_refusal_of_the_credentials_blames_the_login() {
        for (code, text, is_final) in [
            (24, "", true),
            (24, "Unauthorized worker", true),
            (20, "Invalid address", true),
            (-1, "Worker not found", true),
            (21, "Server full", false),
            (24, "Too many workers, try again later", false),
            (20, "Other/Unknown", false),
            (-32603, "Internal error: unknown user table", false),
            (25, "Not subscribed", false),
            (24, "Pool is at capacity", false),
            (24, "Node is syncing", false),
            (24, "Authorization failed: server full", false),
            (24, "Unauthorized: pool is restarting", false),
            (24, "Worker banned for invalid shares", false),
            (20, "Wrong username/password", true),
            (20, "Login failed: bad gateway", false),
            (20, "Unknown error during login", false),
            (20, "Invalid LTC address", true),
            (20, "Worker 'a.1' does not exist", true),
        ] {
            assert_eq!(refusal(code, text).blames_the_login(), is_final, "{text}");
        }
        assert!(Refusal { is_false: true, ..Refusal::default() }.blames_the_login());
        assert!(!Refusal::default().blames_the_login());
    }
}
