//! The results as JUnit XML, which most CI systems can show.

use super::row::Outcome;
use super::trial::Verdict;
use crate::commands::provenance::{self, VERSION};
use adit_common::text;
use anyhow::{Context, Result};
use std::fs::File;
use std::io::Write;
use std::path::Path;

pub struct Writer<'a> {
    file: File,
    path: &'a Path,
}

impl<'a> Writer<'a> {
    /// Empties the file, so that a run that dies does not leave the last run's results.
    pub fn create(path: &'a Path) -> Result<Self> {
        Ok(Self { file: File::create(path).with_context(|| cannot_write(path))?, path })
    }

    /// Each verdict is a test case. So is each of the `errors`, which say what went wrong and how.
    pub fn write(
        mut self,
        verdicts: &[Verdict],
        errors: &[(String, String)],
        seed: u64,
    ) -> Result<()> {
        self.file
            .write_all(xml(verdicts, errors, seed).as_bytes())
            .with_context(|| cannot_write(self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn xml(verdicts: &[Verdict], errors: &[(String, String)], seed: u64) -> String {
    let count = |outcome| verdicts.iter().filter(|verdict| verdict.row.result == outcome).count();
    let counts = format!(
        r#"tests="{}" failures="{}" errors="{}""#,
        verdicts.len() + errors.len(),
        count(Outcome::Mismatch),
        count(Outcome::Error) + errors.len()
    );
    let mut lines = vec![
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.into(),
        format!("<testsuites {counts}>"),
        format!(r#"  <testsuite name="adit compare" {counts} timestamp="{}">"#, provenance::date()),
        "    <properties>".into(),
    ];
    let properties =
        [("version", VERSION.into()), ("system", provenance::system()), ("seed", seed.to_string())];
    lines.extend(
        properties
            .map(|(name, value)| format!(r#"      <property name="{name}" value="{value}"/>"#)),
    );
    lines.push("    </properties>".into());
    for verdict @ Verdict { row, .. } in verdicts {
        let tag = if row.result == Outcome::Mismatch { "failure" } else { "error" };
        let failure = verdict.failure().map(|text| {
            format!(r#"<{tag} message="{}">{}</{tag}>"#, row.verdict(), escaped(&text))
        });
        let facts = format!(
            "{}\ndriver: {}\n{}",
            row.verdict(),
            row.driver.as_deref().unwrap_or_default(),
            row.speed()
        );
        let body =
            format!("{}<system-out>{}</system-out>", failure.unwrap_or_default(), escaped(&facts));
        let name = format!("{} {} {}", row.algorithm, row.backend, row.form_label());
        lines.push(case(&format!("{} ({})", row.device_label(), row.name), &name, &body));
    }
    lines.extend(
        errors.iter().map(|(what, how)| {
            case("adit", what, &format!(r#"<error message="{}"/>"#, escaped(how)))
        }),
    );
    lines.join("\n") + "\n  </testsuite>\n</testsuites>\n"
}

fn case(class: &str, name: &str, body: &str) -> String {
    format!(
        r#"    <testcase classname="{}" name="{}">{body}</testcase>"#,
        escaped(class),
        escaped(name)
    )
}

/// XML can hold no control character, nor the two that end Unicode's first plane.
fn escaped(raw: &str) -> String {
    let lines = Vec::from_iter(raw.lines().map(text::one_line))
        .join("\n")
        .replace(['\u{fffe}', '\u{ffff}'], "");
    lines.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
