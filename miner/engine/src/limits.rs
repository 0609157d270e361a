//! The limits on heat and battery that the governor keeps a device within.

/// Temperatures are in degrees Celsius.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub cutoff: Option<f64>,
    pub target: Option<f64>,
    pub hysteresis: f64,
    pub pauses_on_battery: bool,
    pub min_charge: Option<f64>,
    /// Whether to work only part of the time while no temperature can be read. A phone needs that. A
    /// desktop has fans, and its hardware slows down by itself.
    pub rests_when_blind: bool,
}

impl Limits {
    pub fn is_active(self) -> bool {
        self.watches_heat() || self.watches_battery()
    }

    pub fn watches_battery(self) -> bool {
        self.pauses_on_battery || self.min_charge.is_some()
    }

    pub fn watches_heat(self) -> bool {
        self.cutoff.is_some() || self.target.is_some()
    }
}
