//! The best way to run a device, as the tuner saved it.
//!
//! There is a file for each device, set of drivers, hash and set of settings. One that is missing or
//! damaged only costs the time to tune again.

use crate::algorithm::Algorithm;
use crate::device::Device;
use crate::failure_record as record;
use crate::options::LaunchOptions;
use crate::settings::Settings;
use crate::variant::Variant;
use adit_common::store;
use adit_shaders::KernelForm;
use serde::{Deserialize, Serialize};
use std::io;
use std::num::NonZeroU32;
use std::path::PathBuf;

const FORMAT: u32 = 1;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Tuning {
    format: u32,
    /// The device, hash, drivers and settings that it was tuned with. It is used only with the same.
    subject: Vec<String>,
    backend: String,
    form: String,
    thread_concurrency: Option<NonZeroU32>,
    worksize: Option<NonZeroU32>,
    lookup_gap: Option<NonZeroU32>,
    interleave: Option<NonZeroU32>,
    /// The device's first variant could not be measured. That failure may pass, so the tuning holds only
    /// for this version of adit, and only as long as a record of the failure would.
    #[serde(skip_serializing_if = "Option::is_none")]
    provisional_for: Option<String>,
    /// The search is not finished, and has done only these stages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unfinished_after: Option<Vec<String>>,
    /// The first release wrote neither this nor the field above.
    #[serde(default)]
    is_finished: bool,
}

/// What a search has found.
pub struct Saved {
    pub variant: Variant,
    /// Whether the device's first variant has not been measured.
    pub is_provisional: bool,
    /// The stages that the search has done. This is `None` once it is finished.
    pub stages_done: Option<Vec<String>>,
}

/// `hash` is the description of the algorithm.
fn subject(hash: &str, device: &Device, settings: &Settings) -> Vec<String> {
    let LaunchOptions {
        intensity,
        thread_concurrency,
        lookup_gap,
        worksize,
        interleave,
        launch_time,
        bytes,
    } = settings.options_for(device.number);
    let number = |name, value: Option<NonZeroU32>| value.map(|value| format!("{name} {value}"));
    let flags = [
        number("intensity", intensity),
        number("thread concurrency", thread_concurrency),
        number("lookup gap", lookup_gap),
        number("worksize", worksize),
        number("interleave", interleave),
        launch_time.map(|time| format!("launches of {} ms", time.as_millis())),
        bytes.map(|bytes| format!("{bytes} bytes")),
        settings.form.map(|form| form.to_string()),
        settings.isa.map(|isa| isa.to_string()),
        settings.phone_limits.then(|| "phone limits".into()),
        device.is_cpu().then(|| format!("{} threads", settings.threads)),
    ];
    let drivers = device
        .adapters
        .iter()
        .map(|adapter| format!("{} {}", adapter.backend(), adapter.driver_version));
    // On Windows and macOS, format 1 files the CPU under its architecture.
    let is_unnamed = device.is_cpu() && cfg!(any(windows, target_vendor = "apple"));
    let name = if is_unnamed { std::env::consts::ARCH } else { &device.name };
    let named = [name.into(), hash.into()];
    named.into_iter().chain(drivers).chain(flags.into_iter().flatten()).collect()
}

fn file_name(subject: &[String]) -> String {
    format!("tuning-{}.json", store::short_id(&Vec::from_iter(subject.iter().map(String::as_str))))
}

/// What was saved for this device and these settings.
pub fn load<A: Algorithm>(algorithm: &A, device: &Device, settings: &Settings) -> Option<Saved> {
    let (folder, hash) =
        (settings.cache_folder.as_ref().filter(|_| A::IS_TUNED)?, algorithm.description());
    let path = folder.join(file_name(&subject(&hash, device, settings)));
    let is_recent = store::is_younger_than(&path, record::LIFETIME);
    let variants = Variant::for_mining(algorithm, device, settings);
    let wants_new_form = variants.iter().any(|variant| variant.is_preferred_by(algorithm));
    parse(&store::read_cache(&path)?, is_recent, wants_new_form, &hash, device, settings)
}

/// `wants_new_form` says that the device now starts with a form which the first release did not have.
fn parse(
    json: &str,
    is_recent: bool,
    wants_new_form: bool,
    hash: &str,
    device: &Device,
    settings: &Settings,
) -> Option<Saved> {
    let saved = serde_json::from_str::<Tuning>(json).ok();
    let saved = saved.filter(|saved| {
        saved.provisional_for.as_ref().is_none_or(|version| is_recent && version == record::VERSION)
    })?;
    let is_saved = |variant: &Variant| {
        variant.backend().name() == saved.backend && variant.code_name() == saved.form
    };
    let variant = Variant::all(device, settings, &KernelForm::ALL).into_iter().find(is_saved)?;
    // What the user has set holds, whatever someone has made of the file.
    let users = variant.options;
    let options = LaunchOptions {
        thread_concurrency: users.thread_concurrency.or(saved.thread_concurrency),
        worksize: users.worksize.or(saved.worksize),
        lookup_gap: users.lookup_gap.or(saved.lookup_gap),
        interleave: users.interleave.or(saved.interleave),
        ..users
    };
    // The first release cut its search short, and could leave a GPU on shared memory with far too few hashes.
    let may_gain = !saved.is_finished && (variant.shares_memory() || wants_new_form);
    (saved.format == FORMAT && saved.subject == subject(hash, device, settings)).then_some(Saved {
        variant: Variant { options, ..variant },
        is_provisional: saved.provisional_for.is_some(),
        stages_done: saved.unfinished_after.or(may_gain.then(Vec::new)),
    })
}

pub fn save(
    hash: &str,
    device: &Device,
    settings: &Settings,
    Saved { variant, is_provisional, stages_done }: Saved,
) -> io::Result<PathBuf> {
    let LaunchOptions { thread_concurrency, worksize, lookup_gap, interleave, .. } =
        variant.options;
    let (subject, backend, form) =
        (subject(hash, device, settings), variant.backend().to_string(), variant.code_name());
    let tuning = Tuning {
        format: FORMAT,
        subject,
        backend,
        form,
        thread_concurrency,
        worksize,
        lookup_gap,
        interleave,
        provisional_for: is_provisional.then(|| record::VERSION.into()),
        is_finished: stages_done.is_none(),
        unfinished_after: stages_done,
    };
    let folder =
        settings.cache_folder.as_ref().ok_or(io::Error::other("there is no cache folder"))?;
    store::write(folder, &file_name(&tuning.subject), &serde_json::to_vec_pretty(&tuning)?)
        .map_err(|error| io::Error::other(format!("cannot write to {}: {error}", folder.display())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drivers::Isolation;
    use adit_gpu::{Adapter, Backend, Kind};

    /// A file of format 1, which every later release has to open.
    #[test]
    fn format_1_opens_whole_and_only_for_its_own_driver() {
        let json = r#"{"format":1,"subject":["card","N = 1024","vulkan 1.0"],"backend":"vulkan","form":"plain",
            "thread_concurrency":512,"worksize":32,"lookup_gap":2,"interleave":null}"#;
        let (mut device, settings) = (
            Device {
                number: 0,
                name: "card".into(),
                adapters: vec![Adapter::example(Backend::Vulkan, "card")],
            },
            Settings::new(Isolation::InProcess),
        );
        let Saved { variant, stages_done, .. } =
            parse(json, false, false, "N = 1024", &device, &settings).unwrap();
        assert_eq!(stages_done, None);
        let if_form_is_new = parse(json, false, true, "N = 1024", &device, &settings).unwrap();
        assert_eq!(if_form_is_new.stages_done, Some(Vec::new()));
        let LaunchOptions { thread_concurrency, worksize, lookup_gap, .. } = variant.options;
        assert_eq!(
            (variant.to_string(), [thread_concurrency, worksize, lookup_gap]),
            ("vulkan plain".into(), [512, 32, 2].map(NonZeroU32::new))
        );
        assert_eq!(file_name(&subject("N = 1024", &device, &settings)), "tuning-321352a1f2b6.json");
        let provisional =
            json.replace("null", &format!(r#"null,"provisional_for":"{}""#, record::VERSION));
        let opens = |is_recent| {
            parse(&provisional, is_recent, false, "N = 1024", &device, &settings).is_some()
        };
        assert_eq!([true, false].map(opens), [true, false]);
        device.adapters[0].kind = Kind::Integrated;
        let stages_done = |json: &str| {
            parse(json, true, false, "N = 1024", &device, &settings).unwrap().stages_done
        };
        assert_eq!(stages_done(json), Some(Vec::new()));
        assert_eq!(stages_done(&json.replace("null", r#"null,"is_finished":true"#)), None);
        device.adapters[0].driver_version = "1.1".into();
        assert!(parse(json, true, false, "N = 1024", &device, &settings).is_none());
    }

    #[test]
    fn the_users_flags_hold_whatever_the_file_says() {
        let json = r#"{"format":1,"subject":["card","N = 1024","vulkan 1.0","lookup gap 3","worksize 64"],
            "backend":"vulkan","form":"plain","thread_concurrency":512,"worksize":32,"lookup_gap":null}"#;
        let adapters = vec![Adapter::example(Backend::Vulkan, "card")];
        let device = Device { number: 0, name: "card".into(), adapters };
        let [thread_concurrency, worksize, lookup_gap] = [512, 64, 3].map(NonZeroU32::new);
        let users = LaunchOptions { worksize, lookup_gap, ..LaunchOptions::default() };
        let settings = Settings { options: vec![users], ..Settings::new(Isolation::InProcess) };
        let saved = parse(json, true, false, "N = 1024", &device, &settings).unwrap();
        assert_eq!(saved.variant.options, LaunchOptions { thread_concurrency, ..users });
    }
}
