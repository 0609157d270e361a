//! What wgpu does not tell of a device, so that its own API has to be asked.

#[derive(Default)]
pub struct Facts {
    /// The memory that this process may use.
    pub memory_bytes: Option<u64>,
    pub compute_units: Option<u32>,
    /// See [`Adapter::luid`](crate::Adapter::luid).
    pub luid: Option<u64>,
    /// Whether it takes SPIR-V with shuffles. wgpu's own feature for subgroups asks for much more.
    pub has_shuffle: bool,
}
