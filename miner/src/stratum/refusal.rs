//! What a pool means when it says no. Pools agree on neither codes nor words, so both are looked at.

/// A reply that says no. `text` is the pool's own, and may be empty.
#[derive(Debug, Default, PartialEq)]
pub struct Refusal {
    pub code: Option<i64>,
    pub text: String,
}

const JOB_NOT_FOUND: i64 = 21;
const LOW_DIFFICULTY: i64 = 23;
const UNAUTHORIZED: i64 = 24;

impl Refusal {
    fn says(&self, phrases: &[&str]) -> bool {
        let text = self.text.to_lowercase();
        phrases.iter().any(|phrase| text.contains(phrase))
    }

    /// Whether a share was refused only because its job had ended.
    pub fn is_stale(&self) -> bool {
        let ended =
            ["not found", "notfound", "invalid", "unknown", "expired", "no such", "too old"];
        self.code == Some(JOB_NOT_FOUND)
            || self.says(&["stale", "unknown-work", "unknown work"])
            || self.says(&["job"]) && self.says(&ended) && !self.says(&["nonce", "ntime", "share"])
    }

    pub fn is_for_low_difficulty(&self) -> bool {
        self.code == Some(LOW_DIFFICULTY) || self.says(&["low diff", "above target", "high-hash"])
    }

    /// Whether a login was clearly refused for its user name or password. Any other refusal may pass.
    pub fn blames_the_login(&self) -> bool {
        let passing = [
            "full",
            "busy",
            "again",
            "later",
            "too many",
            "limit",
            "maintenance",
            "temporar",
            "timeout",
            "timed out",
            "unavailable",
            "not ready",
            "overload",
            "internal",
            "database",
            "restart",
            "banned",
        ];
        let login =
            ["password", "credential", "user", "worker", "account", "address", "wallet", "login"];
        let wrong = [
            "invalid",
            "not valid",
            "not a valid",
            "wrong",
            "bad",
            "incorrect",
            "unknown",
            "not found",
            "no such",
            "not exist",
            "missing",
        ];
        let is_bare = self.code.is_none() && self.text.is_empty();
        let is_clear = self.code == Some(UNAUTHORIZED)
            || self.says(&[
                "unauthori",
                "not authori",
                "authentication fail",
                "authorization fail",
            ])
            || self.says(&login) && self.says(&wrong);
        is_bare || is_clear && !self.says(&passing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(code: i64, text: &str) -> Refusal {
        Refusal { code: Some(code), text: text.into() }
    }

    #[test]
    fn a_share_of_an_ended_job_is_stale_in_any_words() {
        for text in ["Job '1' not found", "Invalid JobID", "Invalid job id", "job expired", "STALE"]
        {
            assert!(refusal(-1, text).is_stale(), "{text}");
        }
        for text in
            ["Invalid nonce for job 1", "Duplicate share", "Invalid share", "user not found"]
        {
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
        ] {
            assert_eq!(refusal(code, text).blames_the_login(), is_final, "{text}");
        }
        assert!(Refusal::default().blames_the_login());
    }
}
