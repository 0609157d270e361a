//! The static page that runs a folder of WGSL in a browser. Its files are in `page/`.

use adit_gpu::Adapter;
use adit_shaders::Shuffles;

/// The largest storage buffer that WebGPU allows by default.
pub const BUFFER_BYTES: u64 = 128 << 20;

pub const INDEX: &str = "index.html";

/// The page's own files, by their names.
pub const FILES: [(&str, &str); 4] = [
    (INDEX, include_str!("page/index.html")),
    ("page.css", include_str!("page/page.css")),
    ("page.js", include_str!("page/page.js")),
    ("runner.js", include_str!("page/runner.js")),
];

/// A device with WebGPU's default limits and no optional feature. Those limits are the ones that every
/// phone meets.
pub fn adapter() -> Adapter {
    let mut adapter = Adapter { shuffles: Shuffles::None, ..Adapter::ideal() };
    adapter.hold_to_phone_limits();
    adapter
}
