//! What can go wrong.

/// Why a call has failed. Its text names the device and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No device has the name that was asked for.
    #[error("no device is named \"{name}\". The devices are: {}", .available.join("; "))]
    NoSuchDevice {
        /// The name that was asked for.
        name: String,
        /// The names of the devices that there are.
        available: Vec<String>,
    },
    /// Every way to run the hash on the device has failed, at its start or in its work.
    #[error("{device} cannot hash: {causes}")]
    DeviceFailed {
        /// The name of the device.
        device: String,
        /// What went wrong with each way.
        causes: String,
    },
    /// The hash itself is unusable, whatever the device.
    #[error("{0}")]
    InvalidHash(String),
}
