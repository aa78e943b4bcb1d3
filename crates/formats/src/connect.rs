//! The properties by which Kafka Connect marks its logical types in Avro and JSON Schema.

use serde_json::{Value as Json, json};
use weir_types::SqlType;

const PACKAGE: &str = "org.apache.kafka.connect.data.";
const PRECISION: &str = "connect.decimal.precision";

/// The name of a type that is stored as a number or as bytes.
pub fn logical_name(ty: &SqlType) -> Option<String> {
    let name = match ty {
        SqlType::Decimal { .. } => "Decimal",
        SqlType::Date => "Date",
        SqlType::Time => "Time",
        SqlType::Timestamp => "Timestamp",
        _ => return None,
    };
    Some(format!("{PACKAGE}{name}"))
}

/// The type that a schema's `name` marks.
pub fn logical_type(name: &Json, schema: &Json) -> Option<SqlType> {
    let parameter = |name| schema["connect.parameters"][name].as_str()?.parse().ok();
    match name.as_str()?.strip_prefix(PACKAGE)? {
        "Decimal" => Some(decimal(parameter(PRECISION), parameter("scale"))),
        "Date" => Some(SqlType::Date),
        "Time" => Some(SqlType::Time),
        "Timestamp" => Some(SqlType::Timestamp),
        _ => None,
    }
}

/// How many of a number's units make a millisecond. Debezium marks finer times only by their name.
pub fn per_milli(name: &Json) -> i64 {
    match name.as_str().and_then(|name| name.strip_prefix("io.debezium.time.")) {
        Some("MicroTime" | "MicroTimestamp") => 1_000,
        Some("NanoTime" | "NanoTimestamp") => 1_000_000,
        _ => 1,
    }
}

/// A decimal's `connect.parameters`.
pub fn parameters(precision: u32, scale: u32) -> Json {
    json!({"scale": scale.to_string(), PRECISION: precision.to_string()})
}

/// The type of a decimal whose schema may leave out its precision or its scale.
pub fn decimal(precision: Option<u32>, scale: Option<u32>) -> SqlType {
    SqlType::Decimal { precision: precision.unwrap_or(64), scale: scale.unwrap_or(0) }
}
