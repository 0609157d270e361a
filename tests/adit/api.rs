//! cgminer's API, and the metrics. The fields, codes and messages are those of cgminer 3.7.2.

use crate::mock_pool::Pool;
use crate::program::{Adit, Process, eventually, has_backend};
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::net::TcpStream;

const SMALL: &str = "--backend cpu -t 1";

pub fn ask(address: &str, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    // The server hangs up on some requests.
    let _ = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut answer));
    answer.trim_end_matches('\0').into()
}

/// A miner on `pools` whose API takes control, and that API's address.
pub fn start(adit: &Adit, pools: &[&Pool], flags: &str) -> (Process, String) {
    let pools: Vec<_> = pools.iter().map(|pool| pool.flags()).collect();
    let api = "--api-listen --api-port 0 --api-allow W:127.0.0.1 --no-tune";
    let process = adit.start(&format!("{} {api} {flags}", pools.join(" ")));
    let address = process.word_after("the API on ");
    (process, address)
}

fn report(api: &str, command: &str, section: &str) -> Value {
    let mut reply: Value =
        serde_json::from_str(&ask(api, &json!({ "command": command }).to_string())).unwrap();
    reply[section][0].take()
}

/// The status letter and the code of the reply, such as `S 27`.
pub fn status(api: &str, request: &str) -> String {
    let reply = ask(api, request);
    let fields: Vec<_> = reply.split([',', '=']).collect();
    format!("{} {}", fields[1], fields[5])
}

#[test]
fn the_api_reads_by_default_and_controls_only_when_opened() {
    for (flag, status) in [("", "STATUS=E"), ("--api-allow W:127.0.0.1", "STATUS=S")] {
        let (pool, adit) = (Pool::new(), Adit::new());
        let servers = "--api-listen --api-port 0 --metrics 0";
        let process = adit.start(&format!("{} {SMALL} {servers} {flag}", pool.flags()));
        let [api, metrics] = ["the API on ", "metrics on "].map(|text| process.word_after(text));
        assert!(api.starts_with("127.0.0.1:") && metrics.starts_with("127.0.0.1:"));
        let mut miner = pool.start("aa", 0.01);
        miner.accept_shares(3);
        process.await_log("Accepted", 3);

        let summary: Value = serde_json::from_str(&ask(&api, r#"{"command":"summary"}"#)).unwrap();
        assert_eq!(summary["SUMMARY"][0]["Accepted"], 3);
        assert!(summary["SUMMARY"][0]["KHS av"].as_f64().unwrap() > 0.0);
        let pools = ask(&api, "pools");
        assert!(pools.contains("User=worker") && !pools.contains("hunter22"), "{pools}");
        assert_eq!(ask(&api, &format!("{{\"command\":\"{}", "x".repeat(9000))), "");
        assert!(ask(&api, "switchpool|0").starts_with(status));
        assert!(ask(&metrics, "GET /metrics HTTP/1.1\r\n\r\n").contains("# TYPE adit_"));
        if flag.is_empty() {
            process.stop().exits(0);
        } else {
            ask(&api, "quit");
            process.wait().exits(0);
        }
    }
}

#[test]
fn each_report_starts_with_cgminers_fields_in_its_order_and_its_types() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let (process, api) = start(&adit, &[&pool], &format!("{SMALL} --log 20"));
    let mut miner = pool.start("aa", 0.01);
    miner.accept_shares(3);
    process.await_log("Accepted", 3);
    for (command, start) in [
        (
            "summary",
            "SUMMARY,Elapsed,MHS av,MHS 20s,Found Blocks,Getworks,Accepted,Rejected,Hardware Errors,\
            Utility,Discarded,Stale,Get Failures,Local Work,Remote Failures,Network Blocks,Total MH,\
            Work Utility,Difficulty Accepted,Difficulty Rejected,Difficulty Stale,Best Share,\
            Device Hardware%,Device Rejected%,Pool Rejected%,Pool Stale%,MHS 5s,KHS av",
        ),
        (
            "devs",
            "GPU,Enabled,Status,Temperature,Fan Speed,Fan Percent,GPU Clock,Memory Clock,\
            GPU Voltage,GPU Activity,Powertune,MHS av,MHS 20s,Accepted,Rejected,Hardware Errors,Utility,\
            Intensity,Last Share Pool,Last Share Time,Total MH,Diff1 Work,Difficulty Accepted,\
            Difficulty Rejected,Last Share Difficulty,Last Valid Work,Device Hardware%,Device Rejected%,\
            Device Elapsed",
        ),
        (
            "pools",
            "POOL,URL,Status,Priority,Quota,Long Poll,Getworks,Accepted,Rejected,Works,Discarded,\
            Stale,Get Failures,Remote Failures,User,Last Share Time,Diff1 Shares,Proxy Type,Proxy,\
            Difficulty Accepted,Difficulty Rejected,Difficulty Stale,Last Share Difficulty,Has Stratum,\
            Stratum Active,Stratum URL,Has GBT,Best Share,Pool Rejected%,Pool Stale%",
        ),
        (
            "config",
            "CONFIG,GPU Count,ASC Count,PGA Count,Pool Count,ADL,ADL in use,Strategy,\
            Log Interval,Device Code,OS,Failover-Only,ScanTime,Queue,Expiry,Hotplug",
        ),
        ("devdetails", "DEVDETAILS,Name,ID,Driver,Kernel,Model,Device Path"),
        ("notify", "NOTIFY,Name,ID,Last Well,Last Not Well,Reason Not Well,*Thread Fail Init"),
        ("stats", "STATS,ID,Elapsed,Calls,Wait,Max,Min"),
        ("check|zero", "CHECK,Exists,Access"),
        ("pgacount", "PGAS,Count"),
        ("asccount", "ASCS,Count"),
    ] {
        let reply = ask(&api, command).replace("\\,", "");
        let fields = reply.split('|').nth(1).unwrap().split(',');
        let names: Vec<_> = fields.map(|field| field.split('=').next().unwrap()).collect();
        assert!(names.join(",").starts_with(start), "{reply}");
    }
    assert!(report(&api, "devs", "DEVS")["Diff1 Work"].is_i64());
    assert!(report(&api, "pools", "POOLS")["Diff1 Shares"].is_i64());
    // A node gives this difficulty for the mock's nBits, 1a010ccd.
    let difficulty = report(&api, "coin", "COIN")["Network Difficulty"].as_f64().unwrap();
    assert!((difficulty / (65_535.0 * 2_f64.powi(24) / f64::from(0x01_0ccd)) - 1.0).abs() < 1e-9);
    assert!(ask(&api, "check|zero").contains("Exists=Y,Access=Y"));
    assert!(ask(&api, "check|save").contains("Exists=Y,Access=Y"));
    assert!(ask(&api, "check|gpufan").contains("Exists=N,Access=N"));
}

#[test]
fn each_command_answers_with_cgminers_status_and_code() {
    let (pools, adit) = ([Pool::new(), Pool::new()], Adit::new());
    let (_process, api) = start(&adit, &[&pools[0], &pools[1]], SMALL);
    let script = "notify S 60; pgacount S 59; asccount S 104; check E 71; check|x S 72; nothing E 14; \
        gpu E 15; gpu|9 E 1; gpuenable|0 I 2; gpudisable|0 I 12; gpudisable|0 I 3; gpuenable|0 I 5; \
        gpuintensity E 15; gpuintensity|0 E 28; gpuintensity|0,99 E 31; gpuintensity|0,d I 32; \
        switchpool E 25; switchpool|9 E 26; switchpool|1 S 27; enablepool|0 I 49; disablepool|0 S 48; \
        disablepool|0 I 50; disablepool|1 E 51; removepool|1 E 67; enablepool|0 S 47; \
        poolpriority|0,0 E 74; poolpriority|0,1 S 73; addpool E 52; addpool|x E 53; \
        zero E 94; zero|all E 75; zero|x,true E 95; zero|all,x E 76; zero|All,true S 96; \
        zero|BestShare,false S 97; privileged S 46; removepool|1 S 68; removepool|0 E 66";
    for step in script.split("; ") {
        let (request, expected) = step.split_once(' ').unwrap();
        assert_eq!(status(&api, request), expected, "{request}");
    }
    assert!(ask(&api, "{}").contains("\"Code\":24") && ask(&api, "{]").contains("\"Code\":23"));
}

#[test]
fn removing_the_pool_in_use_closes_it_and_zero_clears_the_counts() {
    let (pools, adit) = ([Pool::new(), Pool::new()], Adit::new());
    let (process, api) = start(&adit, &[&pools[0], &pools[1]], SMALL);
    let (mut first, mut second) = (pools[0].start("aa", 0.01), pools[1].start("bb", 0.01));
    second.sync();
    first.accept_shares(2);
    process.await_log("Accepted", 2);
    assert_eq!(status(&api, "zero|all,false"), "S 97");
    assert_eq!(report(&api, "summary", "SUMMARY")["Accepted"], 0);

    assert_eq!(status(&api, "removepool|0"), "S 68");
    while first.receive().is_some() {}
    second.accept_shares(2);
    process.await_log("Accepted", 4);
    let left = report(&api, "pools", "POOLS");
    assert_eq!(
        (&left["POOL"], &left["URL"], &left["Accepted"]),
        (&json!(0), &json!(pools[1].url()), &json!(2))
    );
    process.stop().exits(0);
}

#[test]
fn a_new_intensity_sets_the_gpu_up_afresh() {
    if !has_backend("vulkan") {
        return;
    }
    let (pool, adit) = (Pool::new(), Adit::new());
    let (process, api) = start(&adit, &[&pool], "--backend vulkan -I 6");
    let mut miner = pool.start("aa", 0.001);
    process.await_log("64 hashes at once", 1);
    assert_eq!(status(&api, "gpuintensity|0,9"), "I 32");
    process.await_log("512 hashes at once", 1);
    assert_eq!(report(&api, "devs", "DEVS")["Intensity"], "9");
    miner.notify("2", true);
    miner.await_job("2");
}

#[test]
fn a_restart_reads_the_config_again() {
    let (pools, adit) = ([Pool::new(), Pool::new()], Adit::new());
    let configure = |pool: &Pool| {
        adit.write("rig.conf", &json!({ "url": pool.url(), "user": "worker" }).to_string())
    };
    configure(&pools[0]);
    let (process, api) = start(&adit, &[], &format!("-c rig.conf {SMALL}"));
    pools[0].start("aa", 0.01).accept_shares(1);
    configure(&pools[1]);
    assert_eq!(ask(&api, "restart"), "RESTART");
    pools[1].start("bb", 0.01).accept_shares(1);
    process.stop().exits(0).logs("Restarting");
}

#[test]
fn a_restart_does_not_find_the_same_shares_again() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let (_process, api) = start(&adit, &[&pool], SMALL);
    let mut before = pool.start("aa", 0.001);
    let first_share = before.receive().unwrap()["params"].take();
    ask(&api, "restart");
    assert_ne!(pool.start("aa", 0.001).receive().unwrap()["params"], first_share);
}

#[test]
fn idle_clients_make_way_for_one_that_asks() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let (_process, api) = start(&adit, &[&pool], SMALL);
    // An answer that had waited for room would come only after the first 64 had timed out.
    let is_answered_before_any_times_out = || {
        let idle: Vec<_> = (0..100).map(|_| TcpStream::connect(&api).unwrap()).collect();
        assert_eq!(status(&api, "version"), "S 22");
        idle[50].set_nonblocking(true).unwrap();
        idle[50].peek(&mut [0]).is_err().then_some(())
    };
    eventually(|| "an answer beside idle clients".into(), is_answered_before_any_times_out);
}
