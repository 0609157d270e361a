//! Makes one reading of all the battery packs that a machine has.

use super::Battery;

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Charging,
    Discharging,
    /// The pack is full, is held at a charge limit, or waits while another pack drains.
    Idle,
}

pub struct Pack {
    pub percent: f64,
    /// What it holds when it is full, in a unit that all packs share.
    pub capacity: Option<f64>,
    pub flow: Flow,
}

/// `is_charger_online` is `None` where the system does not tell.
pub fn combine(packs: &[Pack], is_charger_online: Option<bool>) -> Option<Battery> {
    let has_sizes = packs.iter().all(|pack| pack.capacity.is_some_and(|capacity| capacity > 0.0));
    let weight = |pack: &Pack| pack.capacity.filter(|_| has_sizes).unwrap_or(1.0);
    let whole: f64 = packs.iter().map(weight).sum();
    let percent =
        packs.iter().map(|pack| pack.percent * (weight(pack) / whole)).reduce(|a, b| a + b)?;
    let any = |flow| packs.iter().any(|pack| pack.flow == flow);
    // A pack that drains in spite of a weak charger is being used up all the same.
    let is_plugged =
        !any(Flow::Discharging) && (any(Flow::Charging) || is_charger_online != Some(false));
    Some(Battery { percent, is_plugged })
}

#[cfg(test)]
mod tests {
    use super::Flow::*;
    use super::*;

    #[test]
    fn the_machine_is_plugged_in_only_if_nothing_drains_and_something_feeds_it() {
        for (flows, charger, is_plugged) in [
            ([Idle, Discharging], None, false),
            ([Idle, Discharging], Some(true), false),
            ([Idle, Idle], Some(false), false),
            ([Idle, Idle], None, true),
            ([Idle, Charging], Some(false), true),
        ] {
            let packs = flows.map(|flow| Pack { percent: 50.0, capacity: None, flow });
            assert_eq!(combine(&packs, charger), Some(Battery { percent: 50.0, is_plugged }));
        }
        assert_eq!(combine(&[], Some(true)), None);
    }

    #[test]
    fn a_larger_pack_counts_for_more_if_all_sizes_are_known() {
        let percent = |large| {
            let packs = [(80.0, Some(1.0)), (12.0, large)];
            let packs = packs.map(|(percent, capacity)| Pack { percent, capacity, flow: Idle });
            combine(&packs, None).unwrap().percent
        };
        assert_eq!([Some(3.0), None, Some(0.0)].map(percent), [29.0, 46.0, 46.0]);
    }
}
