//! `adit man`: one manual page for the program and all of its commands.

use crate::cli;
use anyhow::Result;
use clap::Command;
use clap_mangen::Man;
use std::io::{self, Write};

const ENDING: &str = "\
.SH EXIT STATUS
0 if it did its job, 1 if it could not, and 2 for a mistake in the flags or in a config.
.SH SEE ALSO
The manual, which starts at README.md. A package installs it in /usr/share/doc/adit.
";

pub fn run() -> Result<()> {
    let (root, mut page) = (cli::documented(), Vec::new());
    let man = Man::new(root.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    describe_commands(&root, "adit", &root, &mut page)?;
    Ok(io::stdout().write_all(&[&page, ENDING.as_bytes()].concat())?)
}

/// Writes a section for each command under `parent`, with the flags that `root` does not have.
fn describe_commands(
    parent: &Command,
    path: &str,
    root: &Command,
    page: &mut Vec<u8>,
) -> Result<()> {
    for command in parent
        .get_subcommands()
        .filter(|command| !command.is_hide_set() && command.get_name() != "help")
    {
        let path = format!("{path} {}", command.get_name());
        if command.has_subcommands() {
            describe_commands(command, &path, root, page)?;
            continue;
        }
        writeln!(
            page,
            ".SH \"{}\"\n{}.",
            path.to_uppercase(),
            command.get_about().unwrap_or_default()
        )?;
        let own = command.clone().mut_args(|flag| {
            let is_described = root.get_arguments().any(|other| {
                other.get_id() == flag.get_id() && other.get_help() == flag.get_help()
            });
            let is_hidden = flag.is_hide_set() || is_described || flag.get_id() == "help";
            flag.hide(is_hidden).hide_short_help(false)
        });
        let mut flags = Vec::new();
        Man::new(own).render_options_section(&mut flags)?;
        // The command's heading stands for the headings of its flags.
        let text = String::from_utf8(flags)?;
        text.lines()
            .filter(|line| !line.starts_with(".SH"))
            .try_for_each(|line| writeln!(page, "{line}"))?;
    }
    Ok(())
}
