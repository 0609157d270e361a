//! The API's two forms. A reply has the form of its request, and ends with a zero byte.

use adit_common::system::unix_time;
use serde_json::{Map, Value, json};

pub struct Request {
    pub is_json: bool,
    /// A request with no command has its reply instead.
    pub command: Result<String, Reply>,
    pub parameter: String,
}

fn text(request: &[u8]) -> String {
    String::from_utf8_lossy(request).trim_matches(|c: char| c.is_whitespace() || c == '\0').into()
}

/// A request often has no newline, so text is whole as it comes, and JSON once it is closed.
pub fn is_whole(request: &[u8]) -> bool {
    let text = text(request);
    !text.starts_with('{')
        || !serde_json::from_str::<Value>(&text).is_err_and(|error| error.is_eof())
}

impl Request {
    pub fn parse(request: &[u8]) -> Self {
        let text = text(request);
        if !text.starts_with('{') {
            let (command, parameter) = text.split_once('|').unwrap_or((&text, ""));
            return Self {
                is_json: false,
                command: Ok(command.into()),
                parameter: parameter.into(),
            };
        }
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let parameter = match &json["parameter"] {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => String::new(),
        };
        let command = match &json["command"] {
            Value::String(command) => Ok(command.clone()),
            _ if json.is_null() => Err(Reply::error(23, "Invalid JSON")),
            Value::Null => Err(Reply::error(24, "Missing JSON 'command'")),
            _ => Err(Reply::error(14, "Invalid command")),
        };
        Self { is_json: true, command, parameter }
    }
}

#[derive(Clone)]
pub struct Reply {
    /// `S`, `I` or `E`.
    pub status: char,
    pub code: u32,
    pub message: String,
    /// Its name, and an object for each of its items.
    pub section: Option<(&'static str, Vec<Value>)>,
}

impl Reply {
    pub fn success(code: u32, message: impl Into<String>) -> Self {
        Self { status: 'S', code, message: message.into(), section: None }
    }

    pub fn info(code: u32, message: impl Into<String>) -> Self {
        Self { status: 'I', ..Self::success(code, message) }
    }

    pub fn error(code: u32, message: impl Into<String>) -> Self {
        Self { status: 'E', ..Self::success(code, message) }
    }

    pub fn json(&self, description: &str) -> Value {
        let when = unix_time();
        let status = json!({ "STATUS": self.status, "When": when, "Code": self.code, "Msg": self.message, "Description": description });
        let section = self.section.iter().map(|(name, items)| (*name, json!(items)));
        Value::from_iter(
            [("STATUS", json!([status]))].into_iter().chain(section).chain([("id", json!(1))]),
        )
    }

    pub fn text(&self, description: &str) -> String {
        let escaped = |text: &str| {
            ['\\', '|', ',', '='].iter().fold(adit_common::text::one_line(text), |text, &c| {
                text.replace(c, &format!("\\{c}"))
            })
        };
        let fields = |item: &Value| {
            let field = |(name, value): (&String, &Value)| {
                format!("{name}={}", value.as_str().map_or_else(|| value.to_string(), escaped))
            };
            item.as_object().unwrap_or(&Map::new()).iter().map(field).collect::<Vec<_>>().join(",")
        };
        let mut text = fields(&self.json(description)["STATUS"][0]) + "|";
        if let Some((name, items)) = &self.section {
            // These lists name each item by its first field.
            let heading =
                if ["DEVS", "GPU", "POOLS", "DEVDETAILS", "STATS", "NOTIFY"].contains(name) {
                    String::new()
                } else {
                    format!("{name},")
                };
            text.extend(items.iter().map(|item| format!("{heading}{}|", fields(item))));
        }
        text
    }
}
