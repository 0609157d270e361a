//! Decides from the readings how much of the time a device may work.

use crate::limits::Limits;
use crate::sensors::{AppState, Place, Readings};

/// A lithium battery ages fast above this, so these limits apply to it whatever the user allows the chip.
const BATTERY_TARGET: f64 = 40.0;
pub const BATTERY_CUTOFF: f64 = 44.0;
/// How far above its limit the charge has to be before work resumes, in percent.
const CHARGE_HYSTERESIS: f64 = 5.0;
const MIN_DUTY: f64 = 0.1;
const BLIND_DUTY: f64 = 0.5;
/// At these two of Android's thermal statuses, the system slows the phone a little, and a lot.
const THERMAL_MODERATE: u8 = 2;
const THERMAL_SEVERE: u8 = 3;
const MODERATE_DUTY: f64 = 0.5;

/// Why a device is held back. The first is the most urgent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    AppSilent,
    NoNotification,
    PhoneHot,
    Hot(f64),
    OnBattery,
    LowCharge(f64),
    Blind,
    Warm(f64),
    PhoneWarm,
}

impl Reason {
    /// Why no work at all may be done in the app just now, whatever the limits are.
    pub fn of_app(app: AppState) -> Option<Self> {
        match app {
            AppState::Silent => Some(Self::AppSilent),
            AppState::Watching { thermal_status: THERMAL_SEVERE.., .. } => Some(Self::PhoneHot),
            AppState::Watching { has_notification: false, .. } => Some(Self::NoNotification),
            AppState::Watching { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// From 0, which is a pause, to 1.
    pub duty: f64,
    pub reason: Option<Reason>,
}

pub struct Policy {
    limits: Limits,
    place: Place,
    is_cooling: bool,
    is_charging: bool,
    /// Whether Android has called the phone hot, and has not yet called it less than warm.
    is_phone_cooling: bool,
    /// The duty that holds the target temperature.
    duty: f64,
}

impl Policy {
    pub fn new(limits: Limits, place: Place) -> Self {
        Self {
            limits,
            place,
            is_cooling: false,
            is_charging: false,
            is_phone_cooling: false,
            duty: 1.0,
        }
    }

    /// New limits are judged afresh, so that a pause under the old ones does not go on.
    pub fn set_limits(&mut self, limits: Limits) {
        if limits != self.limits {
            let is_phone_cooling = self.is_phone_cooling;
            *self = Self { is_phone_cooling, ..Self::new(limits, self.place.clone()) };
        }
    }

    /// Call this about once a second.
    pub fn judge(&mut self, readings: &Readings) -> Verdict {
        let by_limits = self.judge_by_limits(readings);
        let Some(app) = readings.app else { return by_limits };
        let mut is_warm = false;
        if let AppState::Watching { thermal_status, .. } = app {
            is_warm = thermal_status >= THERMAL_MODERATE;
            self.is_phone_cooling =
                thermal_status >= THERMAL_SEVERE || self.is_phone_cooling && is_warm;
        }
        match Reason::of_app(app).or(self.is_phone_cooling.then_some(Reason::PhoneHot)) {
            None if is_warm && by_limits.duty > MODERATE_DUTY => {
                Verdict { duty: MODERATE_DUTY, reason: Some(Reason::PhoneWarm) }
            }
            None => by_limits,
            reason => Verdict { duty: 0.0, reason },
        }
    }

    fn judge_by_limits(&mut self, readings: &Readings) -> Verdict {
        let limits @ Limits { cutoff, target, hysteresis, .. } = self.limits;
        // Each temperature that bears on the device, with its cutoff and its target.
        let (cutoff, target) =
            (cutoff.unwrap_or(f64::INFINITY), target.or(cutoff).unwrap_or(f64::INFINITY));
        let own =
            readings.celsius(&self.place).map(|celsius| (celsius, cutoff, target.min(cutoff)));
        let battery = readings.celsius(&Place::Battery).filter(|_| self.place == Place::Chip);
        let battery = battery
            .map(|celsius| (celsius, cutoff.min(BATTERY_CUTOFF), target.min(BATTERY_TARGET)));
        let heats: Vec<_> =
            own.into_iter().chain(battery).filter(|_| limits.watches_heat()).collect();

        let too_hot = heats.iter().find(|(celsius, cutoff, _)| celsius >= cutoff);
        let not_cool = heats.iter().find(|(celsius, _, target)| *celsius > target - hysteresis);
        // A sensor that fails while the device is hot does not make it cool.
        self.is_cooling =
            too_hot.is_some() || self.is_cooling && (not_cool.is_some() || heats.is_empty());
        if heats.iter().any(|(celsius, _, target)| celsius > target) {
            self.duty = MIN_DUTY.max(self.duty * 0.9);
        } else if not_cool.is_none() {
            self.duty = (self.duty + 0.03).min(1.0);
        }
        if let Some((battery, least)) = readings.battery.zip(limits.min_charge) {
            self.is_charging = battery.percent
                < least + if self.is_charging { CHARGE_HYSTERESIS.min(100.0 - least) } else { 0.0 };
        }

        let warmest = too_hot.or(not_cool).or(heats.first()).map(|heat| heat.0);
        let (duty, reason) = match (readings.battery, warmest) {
            (_, Some(celsius)) if self.is_cooling => (0.0, Some(Reason::Hot(celsius))),
            (Some(battery), _) if limits.pauses_on_battery && !battery.is_plugged => {
                (0.0, Some(Reason::OnBattery))
            }
            (Some(battery), _) if self.is_charging => {
                (0.0, Some(Reason::LowCharge(battery.percent)))
            }
            (_, None) if limits.watches_heat() => {
                let usual = if limits.rests_when_blind { BLIND_DUTY } else { 1.0 };
                (if self.is_cooling { MIN_DUTY } else { usual }, Some(Reason::Blind))
            }
            (_, Some(celsius)) if self.duty < 1.0 => (self.duty, Some(Reason::Warm(celsius))),
            // A phone's battery warms with its chip. A laptop's says little about it, so the user is warned.
            _ if limits.watches_heat() && own.is_none() && !limits.rests_when_blind => {
                (1.0, Some(Reason::Blind))
            }
            _ => (1.0, None),
        };
        Verdict { duty, reason }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sensors::{Battery, Sensor};

    const LIMITS: Limits = Limits {
        cutoff: Some(80.0),
        target: Some(70.0),
        hysteresis: 3.0,
        pauses_on_battery: true,
        min_charge: Some(30.0),
        rests_when_blind: true,
    };

    fn at(place: Place, celsius: f64) -> Readings {
        Readings {
            sensors: vec![Sensor {
                name: String::new(),
                place,
                celsius: Some(celsius),
                watts: None,
            }],
            ..Readings::default()
        }
    }

    #[test]
    fn heat_slows_then_pauses_and_work_resumes_only_well_below() {
        let mut policy = Policy::new(LIMITS, Place::Chip);
        let duties = [70.0, 71.0, 69.0, 80.0, 75.0, 68.0, 67.0, 60.0]
            .map(|celsius| (policy.judge(&at(Place::Chip, celsius)).duty * 100.0).round());
        assert_eq!(duties, [100.0, 90.0, 90.0, 0.0, 0.0, 0.0, 76.0, 79.0]);
    }

    #[test]
    fn the_app_slows_and_pauses_a_device_that_has_no_limits() {
        let mut policy = Policy::new(Limits::default(), Place::Chip);
        let statuses = [1, 2, 3, 2, 1]
            .map(|thermal_status| AppState::Watching { thermal_status, has_notification: true });
        let unseen = AppState::Watching { thermal_status: 0, has_notification: false };
        let duties = (statuses.into_iter().chain([AppState::Silent, unseen]))
            .map(|app| policy.judge(&Readings { app: Some(app), ..Readings::default() }).duty);
        assert_eq!(Vec::from_iter(duties), [1.0, 0.5, 0.0, 0.0, 1.0, 0.0, 0.0]);
    }

    #[test]
    fn a_pause_ends_when_its_limit_is_taken_away() {
        let (mut policy, hot) = (Policy::new(LIMITS, Place::Chip), at(Place::Chip, 90.0));
        assert_eq!(policy.judge(&hot).duty, 0.0);
        policy.set_limits(Limits::default());
        assert_eq!(policy.judge(&hot), Verdict { duty: 1.0, reason: None });
    }

    #[test]
    fn a_battery_has_lower_limits_and_does_not_stand_in_for_a_card() {
        let judge = |place| Policy::new(LIMITS, place).judge(&at(Place::Battery, 45.0));
        assert_eq!(judge(Place::Chip), Verdict { duty: 0.0, reason: Some(Reason::Hot(45.0)) });
        assert_eq!(
            judge(Place::Card("1".into())),
            Verdict { duty: 0.5, reason: Some(Reason::Blind) }
        );
    }

    #[test]
    fn a_cool_battery_stands_in_for_a_phones_chip_but_not_for_a_laptops() {
        let reasons = [true, false].map(|rests_when_blind| {
            Policy::new(Limits { rests_when_blind, ..LIMITS }, Place::Chip)
                .judge(&at(Place::Battery, 30.0))
                .reason
        });
        assert_eq!(reasons, [None, Some(Reason::Blind)]);
    }

    #[test]
    fn it_pauses_unplugged_and_under_the_charge_level_until_that_is_well_passed() {
        let mut policy = Policy::new(LIMITS, Place::Chip);
        let reasons = [(90.0, false), (30.0, true), (29.0, true), (34.0, true), (35.0, true)].map(
            |(percent, is_plugged)| {
                policy
                    .judge(&Readings {
                        battery: Some(Battery { percent, is_plugged }),
                        ..at(Place::Chip, 40.0)
                    })
                    .reason
            },
        );
        assert_eq!(
            reasons,
            [
                Some(Reason::OnBattery),
                None,
                Some(Reason::LowCharge(29.0)),
                Some(Reason::LowCharge(34.0)),
                None
            ]
        );
    }
}
