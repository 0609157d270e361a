//! Works out which of the drivers' adapters lead to the same GPU.
//!
//! A GPU that was taken for two would mine twice and take its memory twice. Two that were taken for one
//! would leave a card idle. The rule is that a platform lists each of its GPUs once, and that the
//! strongest evidence is used first: the PCI address, Windows's LUID, the name, and last the maker.

use super::Device;
use adit_gpu::{Adapter, Backend, Kind};

/// An adapter, and its place among all that were listed.
type Entry = (usize, Adapter);

/// The adapters that are known to lead to one GPU.
type Gpu = Vec<Entry>;

/// The GPUs of `adapters`, hardware first, and then the CPU.
pub fn devices<'a>(adapters: impl Iterator<Item = &'a Adapter>, cpu_name: String) -> Vec<Device> {
    let mut gpus = Vec::new();
    platforms(adapters).into_iter().for_each(|platform| add_platform(&mut gpus, platform));
    let rank = |gpu: &Gpu| {
        (
            gpu.iter().map(|(_, adapter)| adapter.kind).max(),
            gpu.iter().map(listed_order).min().map(|(_, place)| place),
        )
    };
    gpus.sort_by_key(rank);
    let all = gpus.into_iter().map(name_and_adapters).chain([(cpu_name, Vec::new())]);
    all.enumerate().map(|(number, (name, adapters))| Device { number, name, adapters }).collect()
}

/// Keeps one adapter of each API, and puts the best first.
fn name_and_adapters(gpu: Gpu) -> (String, Vec<Adapter>) {
    let mut kept: Vec<Entry> = Vec::new();
    for entry in gpu {
        if !any(&kept, |other| other.backend() == entry.1.backend()) {
            kept.push(entry);
        }
    }
    kept.sort_by_key(listed_order);
    let mut adapters: Vec<_> = kept.into_iter().map(|(_, adapter)| adapter).collect();
    let name = adapters[0].name.clone();
    adapters.sort_by_key(|adapter| !adapter.is_preferred());
    (name, adapters)
}

fn listed_order((place, adapter): &Entry) -> (bool, usize) {
    (is_translated(adapter), *place)
}

/// The adapters of each platform. The translation layers come last, so that a maker's own driver wins, and
/// before them come the platforms that cannot prove which card they mean.
fn platforms<'a>(adapters: impl Iterator<Item = &'a Adapter>) -> Vec<Vec<Entry>> {
    let mut platforms: Vec<Vec<Entry>> = Vec::new();
    for (place, adapter) in adapters.cloned().enumerate() {
        let is_its_own = |entries: &&mut Vec<Entry>| {
            let (_, first) = &entries[0];
            first.driver == adapter.driver && first.platform == adapter.platform
        };
        match platforms.iter_mut().find(is_its_own) {
            Some(entries) => entries.push((place, adapter)),
            None => platforms.push(vec![(place, adapter)]),
        }
    }
    for entries in platforms.iter_mut().filter(|entries| entries[0].1.backend() == Backend::Dx12) {
        forget_shared_addresses(entries);
    }
    let is_vague = |adapter: &Adapter| adapter.pci_address.is_none() && adapter.luid.is_none();
    platforms.sort_by_key(|entries| (is_translated(&entries[0].1), is_vague(&entries[0].1)));
    platforms
}

/// For DirectX 12, wgpu gives each card the address of the first card of the same model.
fn forget_shared_addresses(entries: &mut [Entry]) {
    let all: Vec<_> = entries.iter().map(|(_, adapter)| adapter.pci_address.clone()).collect();
    for (_, Adapter { pci_address, .. }) in entries {
        if all.iter().filter(|other| *other == pci_address).count() > 1 {
            *pci_address = None;
        }
    }
}

fn add_platform(gpus: &mut Vec<Gpu>, mut entries: Vec<Entry>) {
    let mut claimed = Vec::new();
    for is_same in [same_address, same_luid, same_name, same_maker, second_driver] {
        entries.retain(|entry| {
            let is_match = |i: &usize| !claimed.contains(i) && is_same(&entry.1, &gpus[*i]);
            let Some(known) = (0..gpus.len()).find(is_match) else { return true };
            claimed.push(known);
            gpus[known].push(entry.clone());
            false
        });
    }
    for entry in entries {
        if !gpus.iter().any(|gpu| is_repeat(&entry.1, gpu)) {
            gpus.push(vec![entry]);
        }
    }
}

/// Whether `adapter` is a second entry of its platform for `gpu`. In a remote session, or beside a
/// virtual display, DirectX lists a card once more. The maker's own driver knows how many there are.
fn is_repeat(adapter: &Adapter, gpu: &Gpu) -> bool {
    let is_native = |other: &Adapter| !comes_from_directx(other);
    same_address(adapter, gpu)
        || comes_from_directx(adapter)
            && adapter.pci_address.is_none()
            && any(gpu, is_native)
            && any(gpu, |other| card_name(other) == card_name(adapter))
}

fn any(gpu: &Gpu, holds: impl Fn(&Adapter) -> bool) -> bool {
    gpu.iter().any(|(_, adapter)| holds(adapter))
}

fn same_address(adapter: &Adapter, gpu: &Gpu) -> bool {
    adapter.pci_address.is_some() && any(gpu, |other| other.pci_address == adapter.pci_address)
}

fn same_luid(adapter: &Adapter, gpu: &Gpu) -> bool {
    adapter.luid.is_some() && any(gpu, |other| other.luid == adapter.luid)
}

/// Names and makers decide only where no address or LUID can, as on phones.
fn has_no_proof(adapter: &Adapter, gpu: &Gpu) -> bool {
    !any(gpu, |other| {
        adapter.pci_address.is_some() && other.pci_address.is_some()
            || adapter.luid.is_some() && other.luid.is_some()
    })
}

fn same_name(adapter: &Adapter, gpu: &Gpu) -> bool {
    has_no_proof(adapter, gpu) && any(gpu, |other| card_name(other) == card_name(adapter))
}

/// APIs name one GPU differently, such as `Adreno (TM) 740` and `QUALCOMM Adreno(TM)`. Two of a
/// maker's drivers for the same API more likely serve an old card and a new one.
fn same_maker(adapter: &Adapter, gpu: &Gpu) -> bool {
    could_be(adapter, gpu)
        && (is_translated(adapter) || !any(gpu, |other| other.backend() == adapter.backend()))
}

/// Where another API has listed the maker's cards with their addresses, a further entry is no further card.
/// Clover lists a Radeon so, beside ROCm.
fn second_driver(adapter: &Adapter, gpu: &Gpu) -> bool {
    could_be(adapter, gpu)
        && any(gpu, |other| other.backend() != adapter.backend() && other.pci_address.is_some())
}

fn could_be(adapter: &Adapter, gpu: &Gpu) -> bool {
    let is_alike = |other: &Adapter| other.kind == adapter.kind && maker(other) == maker(adapter);
    has_no_proof(adapter, gpu)
        && adapter.kind != Kind::Software
        && maker(adapter).is_some()
        && any(gpu, is_alike)
}

fn maker(adapter: &Adapter) -> Option<usize> {
    const MAKERS: [&[&str]; 7] = [
        &["nvidia", "geforce"],
        &["amd", "radeon", "gfx"],
        &["intel"],
        &["adreno", "qualcomm"],
        &["mali", "immortalis"],
        &["powervr"],
        &["apple"],
    ];
    let text = format!("{} {}", adapter.name, adapter.driver_version).to_lowercase();
    MAKERS.iter().position(|words| words.iter().any(|word| text.contains(word)))
}

/// The name of the card, without what Dozen puts around it.
fn card_name(adapter: &Adapter) -> &str {
    let inner = adapter.name.strip_prefix("Microsoft Direct3D12 (");
    inner.and_then(|name| name.strip_suffix(')')).unwrap_or(&adapter.name)
}

/// Dozen and OpenCLOn12 offer Vulkan and OpenCL on top of each DirectX 12 card, with no PCI address.
fn is_translated(adapter: &Adapter) -> bool {
    card_name(adapter) != adapter.name || adapter.platform.starts_with("OpenCLOn12")
}

fn comes_from_directx(adapter: &Adapter) -> bool {
    adapter.backend() == Backend::Dx12 || is_translated(adapter)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Backend::*;

    const DOZEN: &str = "Microsoft Direct3D12 (GeForce)";

    /// An adapter of `platform`. A `bus` or a `luid` of 0 stands for none.
    fn card(api: Backend, platform: &str, name: &str, bus: u8, luid: u64) -> Adapter {
        Adapter {
            platform: platform.into(),
            pci_address: (bus > 0).then(|| format!("0000:{bus:02x}:00.0")),
            luid: (luid > 0).then_some(luid),
            ..Adapter::example(api, name)
        }
    }

    /// Each GPU as the places of its adapters in `adapters`.
    fn joined(adapters: &[Adapter]) -> Vec<Vec<usize>> {
        let numbered = adapters.iter().cloned().enumerate();
        let numbered: Vec<_> =
            numbered.map(|(index, adapter)| Adapter { index, ..adapter }).collect();
        let mut devices = devices(numbered.iter(), "cpu".into());
        assert!(devices.pop().unwrap().is_cpu());
        let places =
            |device: &Device| device.adapters.iter().map(|adapter| adapter.index).collect();
        devices.iter().map(places).collect()
    }

    #[test]
    fn twin_cards_are_told_apart_by_their_addresses() {
        let cards = [(Vulkan, 1), (Vulkan, 2), (OpenCl, 2), (OpenCl, 3)];
        let cards = cards.map(|(api, bus)| card(api, "", "GeForce", bus, 0));
        assert_eq!(joined(&cards), [&[0][..], &[1, 2], &[3]]);
    }

    #[test]
    fn twin_cards_with_no_addresses_pair_up_in_order() {
        let cards = [Vulkan, Vulkan, OpenCl, OpenCl].map(|api| card(api, "", "GeForce", 0, 0));
        assert_eq!(joined(&cards), [[0, 2], [1, 3]]);
    }

    #[test]
    fn a_phones_gpu_is_one_device_under_all_its_names_and_platforms() {
        let opencl = |platform| card(OpenCl, platform, "QUALCOMM Adreno(TM)", 0, 0);
        let vulkan = card(Vulkan, "", "Adreno (TM) 740", 0, 0);
        assert_eq!(joined(&[vulkan, opencl("first"), opencl("second")]), [[0, 1]]);
    }

    #[test]
    fn hardware_is_numbered_before_software_and_otherwise_as_it_was_listed() {
        let software = Adapter { kind: Kind::Software, ..card(Vulkan, "mesa", "llvmpipe", 0, 0) };
        let [a, b, c] = [("x", 1), ("y", 2), ("x", 3)]
            .map(|(platform, bus)| card(Vulkan, platform, "card", bus, 0));
        assert_eq!(joined(&[software, a, b, c]), [[1], [2], [3], [0]]);
    }

    #[test]
    fn a_card_that_dozen_and_openclon12_list_again_is_one_device_with_its_own_drivers() {
        for luid in [0, 7] {
            let listed = [
                card(Vulkan, "Dozen", DOZEN, 0, luid),
                card(Vulkan, "NVIDIA", "GeForce", 1, luid),
                card(Dx12, "", "GeForce", 1, luid),
                card(OpenCl, "OpenCLOn12 0", "GeForce", 0, 0),
                card(OpenCl, "NVIDIA CUDA 1", "GeForce", 1, luid),
            ];
            assert_eq!(joined(&listed), [[1, 2, 4]]);
            assert_eq!(joined(&[0, 2, 3].map(|i| listed[i].clone())), [[1, 0, 2]]);
        }
    }

    #[test]
    fn twins_to_which_directx_gives_one_address_stay_two_and_pair_up_by_luid() {
        let directx = [card(Dx12, "", "GeForce", 1, 8), card(Dx12, "", "GeForce", 1, 7)];
        let vulkan = [card(Vulkan, "", "GeForce", 1, 7), card(Vulkan, "", "GeForce", 2, 8)];
        assert_eq!(joined(&directx), [[0], [1]]);
        assert_eq!(joined(&[vulkan, directx].concat()), [[0, 3], [1, 2]]);
    }

    #[test]
    fn a_card_that_directx_lists_twice_in_a_remote_session_is_one_device() {
        let listed = [(Vulkan, 7), (Dx12, 9), (Dx12, 7)];
        assert_eq!(joined(&listed.map(|(api, luid)| card(api, "", "GeForce", 1, luid))), [[0, 2]]);
    }

    #[test]
    fn a_name_is_matched_before_a_maker_takes_its_card() {
        let listed = [(Vulkan, "GeForce B"), (OpenCl, "GeForce A"), (OpenCl, "GeForce B")];
        assert_eq!(
            joined(&listed.map(|(api, name)| card(api, "", name, 0, 0))),
            [&[0, 2][..], &[1]]
        );
    }

    #[test]
    fn a_radeon_that_clover_lists_with_no_address_is_one_device_and_keeps_rocm() {
        let (radv, rocm) = (
            card(Vulkan, "radv", "AMD Radeon RX 580 (RADV)", 1, 0),
            card(OpenCl, "AMD 0", "gfx803", 1, 0),
        );
        let clover = card(OpenCl, "Clover 1", "AMD Radeon RX 580 Series (polaris10)", 0, 0);
        assert_eq!(joined(&[radv.clone(), rocm.clone(), clover.clone()]), [[0, 1]]);
        assert_eq!(joined(&[radv, clover, rocm]), [[0, 2]]);
    }

    #[test]
    fn an_old_and_a_new_card_of_one_maker_on_two_platforms_stay_two() {
        let listed =
            [card(OpenCl, "AMD 0", "gfx803", 0, 0), card(OpenCl, "AMD 1", "gfx1030", 0, 0)];
        assert_eq!(joined(&listed), [[0], [1]]);
    }
}
