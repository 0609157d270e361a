//! The console window that Windows opens for a program that is started by a double click.

use std::io::{self, IsTerminal, Write};
use windows_sys::Win32::System::Console::GetConsoleProcessList;

/// If the window would close with the program, shows `advice` and waits for the user.
pub fn wait_if_double_clicked(advice: &str) -> io::Result<()> {
    let mut ids = [0; 2];
    // SAFETY: the array has room for as many ids as are asked for.
    let processes = unsafe { GetConsoleProcessList(ids.as_mut_ptr(), ids.len() as u32) };
    // In a terminal, the shell shares the console.
    if processes != 1 || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Ok(());
    }
    writeln!(io::stdout(), "\n{advice}Press Enter to close this window.")?;
    io::stdin().read_line(&mut String::new()).map(drop)
}
