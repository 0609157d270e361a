//! Android's own programs: `dumpsys` answers over adb, and `termux-battery-status` in Termux.

use super::{Battery, Place, Readings, Sensor};
use adit_common::text::printable;
use std::process::{Command, Stdio};

fn output(program: &str, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(program)
        .args(arguments)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| error.to_string())?;
    let [said, complaint] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() && !said.trim().is_empty() && !said.contains("Permission Denial") {
        return Ok(said);
    }
    Err(format!("it says \"{}\"", printable(&(said + &complaint))))
}

pub fn dumpsys() -> Result<Readings, String> {
    let battery = output("dumpsys", &["battery"])?;
    // Before Android 10 there is no such service.
    Ok(from_dumpsys(&battery, &output("dumpsys", &["thermalservice"]).unwrap_or_default()))
}

fn from_dumpsys(battery: &str, thermal: &str) -> Readings {
    let fields = || battery.lines().filter_map(|line| line.trim().split_once(": "));
    let number = |name| {
        fields()
            .find(|&(key, _)| key == name)?
            .1
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    };
    let is_plugged = fields().any(|(key, value)| key.ends_with(" powered") && value == "true");
    let warmth = number("temperature")
        .and_then(|tenths| Sensor::thermometer("battery", Place::Battery, tenths / 10.0));

    // The cached ones come first, and may be hours old.
    let current = thermal.split_once("Current temperatures").map_or("", |(_, current)| current);
    let chips = current.lines().filter_map(|line| {
        let fields = line.trim().strip_prefix("Temperature{")?;
        let field =
            |name| fields.split([',', '}']).find_map(|field| field.trim().strip_prefix(name));
        // The CPU, the GPU and the whole chip, in `android.os.Temperature`.
        ["0", "1", "13"].contains(&field("mType=")?).then_some(())?;
        Sensor::thermometer(field("mName=")?, Place::Chip, field("mValue=")?.parse().ok()?)
    });
    let percent =
        number("level").map(|level| level * 100.0 / number("scale").unwrap_or(100.0).max(1.0));
    Readings {
        sensors: chips.chain(warmth).collect(),
        battery: percent.map(|percent| Battery { percent, is_plugged }),
        app: None,
    }
}

pub fn termux() -> Result<Readings, String> {
    let said = output("termux-battery-status", &[])?;
    let status: serde_json::Value =
        serde_json::from_str(&said).map_err(|_| format!("it says \"{}\"", printable(&said)))?;
    let warmth = status["temperature"]
        .as_f64()
        .and_then(|celsius| Sensor::thermometer("battery", Place::Battery, celsius));
    let battery = status["percentage"].as_f64().zip(status["plugged"].as_str());
    Ok(Readings {
        sensors: warmth.into_iter().collect(),
        battery: battery
            .map(|(percent, plugged)| Battery { percent, is_plugged: plugged != "UNPLUGGED" }),
        app: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dumpsys_gives_the_current_temperatures_of_the_chip_and_the_battery() {
        let battery = "Current Battery Service state:\r\n  AC powered: false\r\n  USB powered: true\r\n  level: 41\r\n  scale: 50\r\n  temperature: 335\r\n";
        let thermal = "Cached temperatures:\n\tTemperature{mValue=99.0, mType=0, mName=CPU0, mStatus=0}\n\
            Current temperatures from HAL:\n\tTemperature{mValue=52.5, mType=1, mName=GPU0, mStatus=0}\n\
            \tTemperature{mValue=80.0, mType=8, mName=soc, mStatus=0}\n\tTemperature{mValue=NaN, mType=0, mName=CPU1, mStatus=0}\n";
        let readings = from_dumpsys(battery, thermal);
        assert_eq!(
            [Place::Chip, Place::Battery].map(|place| readings.celsius(&place)),
            [Some(52.5), Some(33.5)]
        );
        assert_eq!(readings.battery, Some(Battery { percent: 82.0, is_plugged: true }));
    }
}
