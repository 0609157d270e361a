//! Remembers which kernel forms a driver could not start, so that the next run goes straight to the
//! one that worked. There is a file for each hash, API, device and driver version.
//!
//! A record holds only for the version of adit that wrote it, and only for a week. One that is
//! missing, damaged or cannot be written only costs the time to find out again.

use adit_common::store;
use adit_gpu::Adapter;
use adit_shaders::KernelForm;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;

const FORMAT: u32 = 1;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// After this long, what has failed is tried again.
pub const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Serialize, Deserialize)]
pub struct FailureRecord {
    format: u32,
    #[serde(default = "first_version")]
    adit: String,
    algorithm: String,
    api: String,
    device: String,
    driver: String,
    failed: Vec<KernelForm>,
    #[serde(skip)]
    folder: PathBuf,
}

/// The first release wrote no version into the file.
fn first_version() -> String {
    "0.1.0".into()
}

impl FailureRecord {
    pub fn load(folder: &Path, algorithm: &str, adapter: &Adapter) -> Self {
        let (api, device, driver) =
            (adapter.backend().to_string(), adapter.name.clone(), adapter.driver_version.clone());
        let blank = Self {
            format: FORMAT,
            adit: VERSION.into(),
            algorithm: algorithm.into(),
            api,
            device,
            driver,
            failed: Vec::new(),
            folder: folder.into(),
        };
        let path = Some(blank.path()).filter(|path| store::is_younger_than(path, LIFETIME));
        path.and_then(|path| serde_json::from_str::<Self>(&store::read_cache(&path)?).ok())
            .filter(|saved| saved.format == FORMAT && saved.adit == VERSION)
            .filter(|saved| saved.name() == blank.name())
            .map(|saved| Self { folder: folder.into(), ..saved })
            .unwrap_or(blank)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(self.name())
    }

    pub fn has_failed(&self, form: KernelForm) -> bool {
        self.failed.contains(&form)
    }

    pub fn set_failed(mut self, form: KernelForm, failed: bool) {
        if self.has_failed(form) == failed {
            return;
        }
        self.failed.retain(|&other| other != form);
        self.failed.extend(failed.then_some(form));
        let json = serde_json::to_vec_pretty(&self).expect("it holds only strings and numbers");
        let _ = store::write(&self.folder, &self.name(), &json);
    }

    fn name(&self) -> String {
        format!(
            "ladder-{}.json",
            store::short_id(&[&self.algorithm, &self.api, &self.device, &self.driver])
        )
    }
}
