//! Writes names, types and whole declarations as SQL.

use weir_formats::{Part, can_unwrap, can_wrap};
use weir_plan::{Format, KeyWindow, ProtobufNullable, Relation, RelationKind, TimeSource};
use weir_types::{Column, ColumnKind, SqlType};

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// In backquotes only if it would be read as something else without them.
pub fn name(name: &str) -> String {
    let read = weir_sql::parse_columns(&format!("{name} INT"));
    match read.is_ok_and(|schema| matches!(&*schema.columns, [only] if only.name == name)) {
        true => name.to_owned(),
        false => format!("`{}`", name.replace('`', "``")),
    }
}

fn sql_type(ty: &SqlType) -> String {
    match ty {
        SqlType::Array(element) => format!("ARRAY<{}>", sql_type(element)),
        SqlType::Map(key, value) => format!("MAP<{}, {}>", sql_type(key), sql_type(value)),
        SqlType::Struct(fields) => {
            let fields = fields.iter().map(|it| format!("{} {}", name(&it.name), sql_type(&it.ty)));
            format!("STRUCT<{}>", fields.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}

pub fn column(column: &Column, of: RelationKind) -> String {
    let role = match (&column.kind, of) {
        (ColumnKind::Value, _) => String::new(),
        (ColumnKind::Key, RelationKind::Stream) => " KEY".to_owned(),
        (ColumnKind::Key, RelationKind::Table) => " PRIMARY KEY".to_owned(),
        (ColumnKind::Headers, _) => " HEADERS".to_owned(),
        (ColumnKind::Header(header), _) => format!(" HEADER({})", quoted(header)),
    };
    format!("{} {}{role}", name(&column.name), sql_type(&column.ty))
}

/// The name of a property of the key, or of the value.
pub fn property(part: Part, rest: &str) -> String {
    format!("{}_{rest}", if part == Part::Key { "KEY" } else { "VALUE" })
}

/// A statement that declares `relation` on its topic, with nothing left to a setting.
pub fn declaration(relation: &Relation) -> String {
    let mut properties = vec![("KAFKA_TOPIC".to_owned(), relation.topic.name.clone())];
    properties.extend(encoding(Part::Key, &relation.key_format));
    properties.extend(encoding(Part::Value, &relation.value_format));
    let mut add = |name: &str, value: String| properties.push((name.to_owned(), value));
    let Format { kind, unwrapped, .. } = relation.value_format;
    if relation.schema.values().count() == 1 && can_wrap(kind) && can_unwrap(kind) {
        add("WRAP_SINGLE_VALUE", (!unwrapped).to_string());
    }
    if let Some(window) = relation.window {
        let (shape, size) = match window {
            KeyWindow::Tumbling { size } => ("TUMBLING", Some(size)),
            KeyWindow::Hopping { size } => ("HOPPING", Some(size)),
            KeyWindow::Session => ("SESSION", None),
        };
        add("WINDOW_TYPE", shape.to_owned());
        size.into_iter().for_each(|size| add("WINDOW_SIZE", duration(size).to_uppercase()));
    }
    match &relation.time {
        TimeSource::Record => {}
        TimeSource::Processing => add("TIME_SOURCE", "PROCESSING".to_owned()),
        TimeSource::Column { name: column, format } => {
            add("TIMESTAMP", name(column));
            format.iter().for_each(|format| add("TIMESTAMP_FORMAT", format.clone()));
        }
    }
    let mut properties: Vec<_> =
        properties.iter().map(|(name, value)| format!("{name}={}", quoted(value))).collect();
    properties.extend(relation.topic.partitions.map(|count| format!("PARTITIONS={count}")));

    let columns: Vec<_> =
        relation.schema.columns.iter().map(|it| column(it, relation.kind)).collect();
    format!(
        "CREATE {} {} (\n  {}\n) WITH ({});",
        if relation.kind == RelationKind::Stream { "STREAM" } else { "TABLE" },
        name(&relation.name),
        columns.join(",\n  "),
        properties.join(", ")
    )
}

fn encoding(part: Part, format: &Format) -> impl Iterator<Item = (String, String)> {
    let delimiter = format.delimiter.map(|delimiter| match delimiter {
        ' ' => "SPACE".to_owned(),
        '\t' => "TAB".to_owned(),
        other => other.to_string(),
    });
    let nullable = format.nullable.map(|nullable| match nullable {
        ProtobufNullable::Optional => "OPTIONAL".to_owned(),
        ProtobufNullable::Wrapper => "WRAPPER".to_owned(),
    });
    let properties = [
        ("FORMAT", Some(format.kind.name().to_owned())),
        ("DELIMITER", delimiter),
        ("SCHEMA_FULL_NAME", format.full_name.clone()),
        ("PROTOBUF_NULLABLE_REPRESENTATION", nullable),
    ];
    properties.into_iter().filter_map(move |(rest, value)| Some((property(part, rest), value?)))
}

/// In the largest unit that divides it.
pub fn duration(millis: i64) -> String {
    let units = [("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000), ("second", 1000)];
    let (unit, size) =
        units.into_iter().find(|(_, size)| millis % size == 0).unwrap_or(("millisecond", 1));
    format!("{} {unit}{}", millis / size, if millis == size { "" } else { "s" })
}
