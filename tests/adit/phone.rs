//! A made-up phone: its limits, its sensors and its habit of killing processes.

use crate::mock_pool::Pool;
use crate::program::{self, Adit, Process, has_backend};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

const ZONE: &str = "sys/class/thermal/thermal_zone0";
const BATTERY: &str = "sys/class/power_supply/battery";

/// Its files are in the home, and `programs` are shell scripts on its path.
fn phone(programs: &[(&str, &str)]) -> Adit {
    let adit = Adit::new();
    adit.write("system/build.prop", "");
    for (name, script) in programs {
        adit.write(&format!("bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(adit.path(&format!("bin/{name}")), Permissions::from_mode(0o755))
            .unwrap();
    }
    let (root, path) = (adit.path(""), format!("{}:/usr/bin:/bin", adit.path("bin").display()));
    adit.with("ADIT_SYSTEM_ROOT", root).with("PATH", path)
}

fn demo(adit: &Adit, flags: &str) -> Process {
    adit.start(&format!("demo --seconds 1000 --difficulty 0.01 -t 1 {flags}"))
}

#[test]
fn both_apis_mine_right_shares_within_a_phones_limits() {
    for backend in ["vulkan", "opencl"].into_iter().filter(|backend| has_backend(backend)) {
        for form in ["tuned", "plain"] {
            let (pool, adit) = (Pool::new(), Adit::new());
            let flags = format!("--backend {backend} --form {form} --phone-limits");
            let process = adit.start(&format!("{} {flags}", pool.flags()));
            let mut miner = pool.start("aa", 0.001);
            miner.accept_shares(10);
            process.stop().exits(0).logs(&format!("{backend} {form}"));
        }
    }
}

#[test]
fn the_governor_pauses_for_heat_battery_and_charge_and_resumes() {
    let adit = phone(&[]);
    let set = |folder, name, value| adit.write(&format!("{folder}/{name}"), value);
    set(ZONE, "type", "cpu-0");
    set(ZONE, "temp", "85000");
    set(BATTERY, "capacity", "20");
    set(BATTERY, "status", "Discharging");
    let process = demo(&adit, "--backend cpu");
    process.await_log("paused at 85 °C", 1);
    set(ZONE, "temp", "50000");
    process.await_log("paused on battery", 1);
    set(BATTERY, "status", "Charging");
    process.await_log("paused at 20% charge", 1);
    assert!(!process.has_logged("Accepted"));
    set(BATTERY, "capacity", "80");
    process.await_log("Accepted", 2);
    assert!(!process.has_logged("No battery can be read"));
    set(BATTERY, "capacity", "");
    process.await_log("No battery can be read", 1);
    process.stop().exits(0);
}

#[test]
fn tune_waits_for_a_hot_phone_to_cool_and_bench_says_that_it_does_not() {
    let adit = phone(&[]);
    let set = |name, value| adit.write(&format!("{ZONE}/{name}"), value);
    set("type", "cpu-0");
    set("temp", "85000");
    let process = adit.start("tune --backend cpu -t 1 --form scalar --seconds 0.01");
    process.await_log("paused at 85 °C", 1);
    adit.run("bench --backend cpu -t 1 --seconds 1").exits(0).logs("This runs at full speed");
    assert!(!process.has_logged("H/s"));
    set("temp", "50000");
    process.wait().exits(0).prints("saved in");
}

#[test]
fn with_sensors_denied_or_hanging_it_says_so_and_mines_at_reduced_duty() {
    let adit =
        phone(&[("dumpsys", "echo Permission Denial"), ("termux-battery-status", "exec sleep 20")]);
    let process = demo(&adit, "--backend cpu");
    adit.run("devices").exits(0).prints("Permission Denial").prints("hung");
    process.await_log("NO TEMPERATURE SENSOR CAN BE READ", 1);
    process.await_log("Accepted", 1);
    assert_eq!(process.count("No battery can be read"), 1);
    process.stop().exits(0).logs("only 50% of the time");
}

#[test]
fn a_source_that_answers_is_used_beside_one_that_hangs() {
    let status = r#"echo '{"percentage": 90, "plugged": "PLUGGED_AC", "temperature": 47.0}'"#;
    let adit = phone(&[("dumpsys", "exec sleep 20"), ("termux-battery-status", status)]);
    let process = demo(&adit, "--backend cpu");
    process.await_log("paused at 47 °C", 1);
    process.stop().never_logs("Accepted");
}

#[test]
fn a_killed_worker_brings_the_advice_on_phantom_processes() {
    if !has_backend("vulkan") {
        return;
    }
    let adit = phone(&[]);
    let process = demo(&adit, "--backend vulkan --no-governor");
    process.await_log("Accepted", 1);
    program::send(process.workers()[0], libc::SIGKILL);
    process.await_log("passed the self-test; vulkan tuned", 2);
    process.stop().exits(0).logs("settings_enable_monitor_phantom_procs");
}

/// Termux starts programs as `linker64 PROGRAM`. glibc's loader can be used in the same way.
#[test]
fn workers_start_when_the_program_is_run_through_the_dynamic_loader() {
    if !has_backend("vulkan") {
        return;
    }
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let loader = maps.split_whitespace().find(|word| word.contains("/ld-")).unwrap();
    let adit = phone(&[]);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_adit"), adit.path("adit")).unwrap();
    for flags in ["", "--library-path /none"] {
        let demo = "demo --backend vulkan --no-governor --difficulty 0.002 --shares 2";
        let process = adit.start_as(loader.as_ref(), &format!("{flags} ./adit {demo}"), |_| ());
        process.wait().exits(0).logs("passed the self-test; vulkan tuned");
    }
}
