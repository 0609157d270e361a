//! What programs may rely on: the JSON, API and metrics of the released version, as recorded from it
//! in `tests/released/`. A later version may add to them, and may take nothing away. The test of its flags
//! is in `miner/src/cli/request.rs`.

use crate::api::ask;
use crate::program::Adit;
use serde_json::{Map, Value, json};

fn recorded(json: &str) -> Map<String, Value> {
    serde_json::from_str(json).unwrap()
}

/// A recorded `shape` names the type of each value. A list has the shape of its last item, and a
/// value that depends on the machine is null.
fn assert_has_shape(value: &Value, shape: &Value, path: &str) {
    match (shape, value) {
        (Value::Object(fields), Value::Object(actual)) => {
            for (name, shape) in fields {
                let field = actual.get(name).unwrap_or_else(|| panic!("{path} lacks {name}"));
                assert_has_shape(field, shape, &format!("{path}, {name}"));
            }
        }
        (Value::Array(shapes), Value::Array(items)) => {
            for shape in shapes {
                assert_has_shape(items.last().unwrap_or(&Value::Null), shape, path);
            }
        }
        (Value::Null, _) => {}
        (_, Value::Number(_)) => assert_eq!(shape, "number", "{path}"),
        (_, Value::String(_)) => assert_eq!(shape, "string", "{path}"),
        (_, Value::Bool(_)) => assert_eq!(shape, "boolean", "{path}"),
        _ => panic!("{path} is {value}, and was {shape}"),
    }
}

#[test]
fn the_json_of_each_command_keeps_its_fields() {
    for (command, shape) in recorded(include_str!("../released/json.json")) {
        assert_has_shape(&Adit::new().run(&command).exits(0).json(), &shape, &command);
    }
}

#[test]
fn the_api_and_the_metrics_keep_their_fields() {
    let adit = Adit::new();
    let process = adit.start("demo -G -t 1 --no-tune --seconds 1000 --difficulty 0.01 --api-listen --api-port 0 --metrics 0");
    process.await_log("Accepted", 1);
    let api = process.word_after("the API on ");
    for (command, shape) in recorded(include_str!("../released/api.json")) {
        let reply = ask(&api, &json!({ "command": command }).to_string());
        assert_has_shape(&serde_json::from_str(&reply).unwrap(), &shape, &command);
    }

    let page = ask(&process.word_after("metrics on "), "GET /metrics HTTP/1.1\r\n\r\n");
    let without_values =
        |line: &str| line.split('"').step_by(2).collect::<String>().replace('=', "");
    let lines: Vec<_> = page.lines().map(without_values).collect();
    for recorded in include_str!("../released/metrics.txt").lines() {
        assert!(lines.iter().any(|line| line.starts_with(recorded)), "{recorded} is not in {page}");
    }
    process.stop().exits(0);
}
