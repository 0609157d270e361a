//! The keys that are pressed on the dashboard's terminal.
//!
//! They are read as plain bytes. crossterm 0.28's event reader holds a key back when it comes
//! together with a resize, and spins for ever once the terminal is closed.

use crate::output::stderr;
use adit_common::threads;
use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

const ESCAPE: u8 = 0x1b;
const CONTROL_C: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Pause,
    SwitchPool,
    Quit,
}

/// The keys that are not taken yet, once the reader has started. A read cannot be cancelled, so one
/// reader serves every dashboard that the process opens.
fn pressed() -> MutexGuard<'static, Option<VecDeque<Key>>> {
    static PRESSED: Mutex<Option<VecDeque<Key>>> = Mutex::new(None);
    PRESSED.lock().expect("nothing panics while holding the keys")
}

pub fn listen() -> io::Result<()> {
    let mut keys = pressed();
    if keys.is_none() {
        threads::spawn("keys", read_until_closed)?;
        *keys = Some(VecDeque::new());
    }
    Ok(())
}

pub fn next() -> Option<Key> {
    pressed().as_mut()?.pop_front()
}

/// A closed terminal ends the run as `q` does.
fn read_until_closed() {
    let mut bytes = [0; 256];
    loop {
        match io::stdin().read(&mut bytes) {
            Ok(count @ 1..) => pressed().get_or_insert_default().extend(decode(&bytes[..count])),
            Err(error) if stderr::is_temporary(&error) => {
                std::thread::sleep(Duration::from_millis(20))
            }
            _ => return pressed().get_or_insert_default().push_back(Key::Quit),
        }
    }
}

/// A function key comes as an escape sequence, whose letters are not keys.
fn decode(bytes: &[u8]) -> impl Iterator<Item = Key> {
    let first_escape = bytes.iter().position(|&byte| byte == ESCAPE).unwrap_or(bytes.len());
    bytes.iter().enumerate().filter_map(move |(at, byte)| match byte.to_ascii_lowercase() {
        CONTROL_C => Some(Key::Quit),
        _ if at > first_escape => None,
        b'q' => Some(Key::Quit),
        b'p' => Some(Key::Pause),
        b's' => Some(Key::SwitchPool),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_are_keys_unless_they_belong_to_a_function_key() {
        let keys = |bytes: &[u8]| Vec::from_iter(decode(bytes));
        assert_eq!(keys(b"xPs q"), [Key::Pause, Key::SwitchPool, Key::Quit]);
        assert_eq!(keys(b"\x1bOQ"), []);
        assert_eq!(keys(b"\x1bOP\x03"), [Key::Quit]);
    }
}
