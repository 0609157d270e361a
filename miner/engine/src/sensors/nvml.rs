//! NVIDIA's cards, through the library that comes with their driver.

use super::{Place, Readings, Sensor};
use adit_common::text::printable;
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::TemperatureSensor;
use nvml_wrapper::error::NvmlError;

/// It is loaded at the first reading.
#[derive(Default)]
pub struct Library(Option<Nvml>);

impl Library {
    pub fn read(&mut self) -> Result<Readings, String> {
        self.try_read().map_err(|error| match error {
            NvmlError::LibloadingError(_) => "not found".into(),
            _ => printable(&error.to_string()),
        })
    }

    fn try_read(&mut self) -> Result<Readings, NvmlError> {
        let nvml = match &mut self.0 {
            Some(nvml) => nvml,
            unloaded => unloaded.insert(Nvml::init()?),
        };
        let sensor = |index| -> Result<_, NvmlError> {
            let card = nvml.device_by_index(index)?;
            let pci = card.pci_info()?;
            Ok(Sensor {
                name: printable(&card.name()?),
                place: Place::Card(format!(
                    "{:04x}:{:02x}:{:02x}.0",
                    pci.domain, pci.bus, pci.device
                )),
                celsius: card.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
                watts: card.power_usage().ok().map(|milli| f64::from(milli) / 1000.0),
            })
        };
        // A card that is denied to this user, or has fallen off the bus, does not hide the others.
        let (mut sensors, mut error) = (Vec::new(), None);
        for index in 0..nvml.device_count()? {
            match sensor(index) {
                Ok(sensor) => sensors.push(sensor),
                Err(cause) => error = Some(cause),
            }
        }
        match error {
            Some(error) if sensors.is_empty() => Err(error),
            _ => Ok(Readings { sensors, ..Readings::default() }),
        }
    }
}
