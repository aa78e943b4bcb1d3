//! Shows the answer to a statement that is not a query.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Value, json};
use weir_cases::Json;

use super::printer::{Printer, Row, Style};

pub fn print(entity: &Value, style: Style) -> Result<()> {
    let say = |text: &str| Ok(writeln!(io::stdout(), "{}", text.trim_end())?);
    let list = |name: &str| entity[name].as_array().cloned().unwrap_or_default();
    let (columns, items): (&[&str], _) = match entity["@type"].as_str().unwrap_or_default() {
        _ if style == Style::Json => return say(&entity.to_string()),
        "currentStatus" => {
            return Ok(writeln!(io::stderr(), "{}", text(&entity["commandStatus"]["message"]))?);
        }
        "queryDescription" => return say(&text(&entity["queryDescription"]["executionPlan"])),
        kind @ ("streams" | "tables") => {
            (&["name", "topic", "keyFormat", "valueFormat"], list(kind))
        }
        "queries" => (&["id", "state", "queryString"], list("queries")),
        "kafka_topics" => (&["name"], list("topics")),
        "function_names" => (&["name", "type", "category"], list("functions")),
        kind @ ("properties" | "variables") => (&["name", "value"], list(kind)),
        "type_list" => {
            let types = entity["types"].as_object().into_iter().flatten();
            let named = types.map(|(name, it)| json!({"name": name, "type": sql_type(it)}));
            (&["name", "type"], named.collect())
        }
        "describe_function" => {
            let signatures =
                list("functions").into_iter().map(|it| text(&it["description"]) + "\n");
            return say(&format!(
                "{}\n{}",
                String::from_iter(signatures),
                text(&entity["description"])
            ));
        }
        "sourceDescription" if entity["sourceDescription"]["extended"] != true => {
            let fields = entity["sourceDescription"]["fields"].as_array().into_iter().flatten();
            let column = |it: &Value| json!({"name": it["name"], "type": sql_type(&it["schema"]), "role": it["type"]});
            (&["name", "type", "role"], fields.map(column).collect())
        }
        _ => return say(serde_yaml::to_string(entity)?.as_str()),
    };
    let cell =
        |value: &Value| Json::String(text(value).split_whitespace().collect::<Vec<_>>().join(" "));
    let row = |item: &Value| Row {
        columns: columns.iter().map(|name| cell(&item[name])).collect(),
        tombstone: false,
    };
    let rows: Vec<_> = items.iter().map(row).collect();
    let mut printer = Printer::new(style, columns.iter().map(|&name| name.to_owned()));
    printer.print(&rows)?;
    printer.finish()
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn sql_type(schema: &Value) -> String {
    let (member, digits) = (&schema["memberSchema"], &schema["parameters"]);
    match text(&schema["type"]).as_str() {
        "ARRAY" => format!("ARRAY<{}>", sql_type(member)),
        "MAP" => format!("MAP of {}", sql_type(member)),
        "DECIMAL" => format!("DECIMAL({}, {})", digits["precision"], digits["scale"]),
        "STRUCT" => {
            let field =
                |field: &Value| format!("{} {}", text(&field["name"]), sql_type(&field["schema"]));
            let fields: Vec<_> =
                schema["fields"].as_array().into_iter().flatten().map(field).collect();
            format!("STRUCT<{}>", fields.join(", "))
        }
        scalar => scalar.to_owned(),
    }
}
