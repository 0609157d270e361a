//! The sensors of made-up laptops and rigs.

use crate::program::{Adit, has_tool};
use crate::stand_in::build;

#[test]
fn a_laptop_whose_second_battery_drains_is_on_battery() {
    let adit = Adit::new();
    let set = |file: &str, value| adit.write(&format!("sys/class/power_supply/{file}"), value);
    for (file, value) in [
        ("AC/type", "Mains"),
        ("AC/online", "0"),
        ("BAT0/type", "Battery"),
        ("BAT0/capacity", "80"),
        ("BAT0/status", "Not charging"),
        ("BAT1/type", "Battery"),
        ("BAT1/capacity", "12"),
        ("BAT1/status", "Discharging"),
    ] {
        set(file, value);
    }
    let start = |arguments| {
        adit.start_with(arguments, |command| _ = command.env("ADIT_SYSTEM_ROOT", adit.path("")))
    };
    start("devices --backend cpu").wait().exits(0).prints("charge 46%, on battery");

    let process =
        start("demo --backend cpu -t 1 --seconds 1000 --difficulty 0.01 --pause-on-battery");
    process.await_log("paused on battery", 1);
    assert!(!process.has_logged("Accepted"));
    set("AC/online", "1");
    set("BAT1/status", "Charging");
    process.await_log("Accepted", 1);
    process.stop().exits(0);
}

#[test]
fn an_nvidia_card_is_read_beside_one_that_is_denied_and_one_that_is_lost() {
    if !has_tool("cc") {
        return;
    }
    let adit = Adit::new().with("LD_LIBRARY_PATH", "lib");
    build(&adit, "nvml.c", &[], "lib/libnvidia-ml.so.1");
    adit.run("devices --backend cpu").exits(0).prints("NVML: Card 2 61 °C\n");
    let adit = adit.with("STAND_IN", "all-denied");
    adit.run("devices --backend cpu")
        .exits(0)
        .prints("NVML: the current user does not have permission");
}
