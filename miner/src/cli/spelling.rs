//! Suggests what a mistyped flag or key may have meant.

/// The known name that is a slip of the fingers away from `typed`, if there is one. A name that merely
/// looks alike would mislead: `--no-getwork` is not a try at `--api-network`.
pub fn near_miss<'k>(typed: &str, known: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    let typed = typed.to_lowercase().replace('_', "-");
    let allowed = match typed.len() {
        ..4 => 0,
        4..8 => 1,
        _ => 2,
    };
    let distance = |name: &&str| strsim::osa_distance(&typed, name);
    let alike = known.filter(|name| name.len().abs_diff(typed.len()) <= allowed);
    alike.min_by_key(distance).filter(|name| distance(name) <= allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_miss_is_suggested() {
        let known = ["api-network", "intensity", "scrypt", "url", "api-port"];
        let typed = ["no-getwork", "intensty", "scrpyt", "API_PORT", "uri", "api-bind"];
        assert_eq!(
            typed.map(|typed| near_miss(typed, known.into_iter())),
            [None, Some("intensity"), Some("scrypt"), Some("api-port"), None, None]
        );
    }
}
