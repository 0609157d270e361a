//! The places that readings come from.

use super::readings::Readings;
use super::{android, nvml, sysfs};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Sysfs,
    Nvml,
    Dumpsys,
    Termux,
    /// The battery service of Windows or macOS.
    Battery,
}

impl Source {
    /// The sources that this system may have.
    pub fn present() -> Vec<Self> {
        if adit_common::system::is_android() {
            vec![Self::Sysfs, Self::Dumpsys, Self::Termux]
        } else if cfg!(windows) {
            vec![Self::Nvml, Self::Battery]
        } else if cfg!(target_os = "macos") {
            vec![Self::Battery]
        } else {
            vec![Self::Sysfs, Self::Nvml]
        }
    }

    /// How often to read it. Those that start a program or list devices each time are read less.
    pub fn interval(self) -> Duration {
        Duration::from_millis(if matches!(self, Self::Sysfs | Self::Nvml) { 500 } else { 3000 })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["sysfs", "NVML", "dumpsys", "termux-battery-status", "battery"][*self as usize])
    }
}

/// Reads sources in the calling process. A source may hang, so the miner calls it in a worker.
#[derive(Default)]
pub struct Reader(nvml::Library);

impl Reader {
    pub fn read(&mut self, source: Source) -> Result<Readings, String> {
        let readings = match source {
            Source::Sysfs => sysfs::read(&adit_common::system::root()),
            Source::Nvml => self.0.read()?,
            Source::Dumpsys => android::dumpsys()?,
            Source::Termux => android::termux()?,
            #[cfg(any(windows, target_os = "macos"))]
            Source::Battery => super::laptop::read()?,
            #[cfg(not(any(windows, target_os = "macos")))]
            Source::Battery => Readings::default(),
        };
        Some(readings)
            .filter(|readings| *readings != Readings::default())
            .ok_or("no sensor can be read".into())
    }
}
