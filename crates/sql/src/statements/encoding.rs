//! Chooses the formats of a relation's key and value, and checks that they hold its columns.

use weir_formats::{Part, RegistryError, Spec, avro_key_name, can_unwrap, can_wrap};
use weir_plan::{Format, FormatKind, ProtobufNullable, Relation};

use super::properties::Properties;
use crate::error::{Error, ErrorKind, Result, Span};
use crate::settings::{self, Settings};
use crate::syntax::ast::Property;

/// The name of a property of the key, or of the value.
pub(super) fn named(part: Part, rest: &str) -> String {
    format!("{}_{rest}", if part == Part::Key { "KEY" } else { "VALUE" })
}

impl Properties<'_> {
    pub fn stated_format(&self, part: Part) -> Result<Option<(FormatKind, Span)>> {
        let kind = |Property { value, span, .. }: &Property| {
            let names = FormatKind::ALL.map(FormatKind::name);
            let unknown = || {
                let error = span.invalid(format!("no format '{value}'"));
                error.fix(format!("use one of {}", names.join(", "))).suggest(value, names)
            };
            settings::format_kind(value).map(|kind| (kind, *span)).ok_or_else(unknown)
        };
        self.either(&named(part, "FORMAT"), "FORMAT")?.map(kind).transpose()
    }

    /// The format as stated, or else as inherited, or else the session's default. It is wrapped.
    pub fn format(
        &self,
        part: Part,
        inherited: Option<&Format>,
        settings: &Settings,
    ) -> Result<Format> {
        let stated = self.stated_format(part)?.map(|(kind, _)| kind);
        let kind = stated.or(inherited.map(|format| format.kind)).or(settings.default_format(part));
        let kind = kind.ok_or_else(|| {
            self.span
                .invalid("the format of the values is not given")
                .fix("add VALUE_FORMAT='JSON', say")
        })?;
        let inherited = inherited.filter(|format| format.kind == kind);
        let is_protobuf = matches!(kind, FormatKind::Protobuf | FormatKind::ProtobufNosr);
        let taken = |rest: &str, is_taken: bool| {
            let name = named(part, rest);
            match self.get(&name).filter(|_| !is_taken) {
                Some(it) => Err(it.name.span.invalid(format!("{} takes no {name}", kind.name()))),
                None => Ok(name),
            }
        };
        let delimiter = taken("DELIMITER", kind == FormatKind::Delimited)?;
        let delimiter = self.read(&delimiter, "one character, 'SPACE' or 'TAB'", separator)?;
        let nullable = taken("PROTOBUF_NULLABLE_REPRESENTATION", is_protobuf)?;
        let nullable = self.read(&nullable, "'OPTIONAL' or 'WRAPPER'", representation)?;
        let has_name = kind.is_framed() || is_protobuf;
        let full_name = self.either(
            &taken("SCHEMA_FULL_NAME", has_name)?,
            &taken("AVRO_SCHEMA_FULL_NAME", has_name)?,
        )?;
        if let Some(blank) = full_name.filter(|name| name.value.trim().is_empty()) {
            return Err(blank.takes("a name"));
        }
        Ok(Format {
            kind,
            unwrapped: false,
            delimiter: delimiter.or(inherited.and_then(|it| it.delimiter)).filter(|it| *it != ','),
            full_name: full_name.map(|name| name.value.trim().to_owned()),
            schema_id: self.positive::<i32, _>(&taken("SCHEMA_ID", kind.is_framed())?)?,
            nullable: nullable.or(inherited.and_then(|it| it.nullable)),
        })
    }

    /// Whether a key or value of so many columns is written bare.
    pub fn is_unwrapped(
        &self,
        part: Part,
        kind: FormatKind,
        columns: usize,
        settings: &Settings,
    ) -> Result<bool> {
        let has_choice = columns == 1 && can_wrap(kind) && can_unwrap(kind);
        let Some(stated) = self.get("WRAP_SINGLE_VALUE").filter(|_| part == Part::Value) else {
            return Ok(has_choice && (part == Part::Key || !settings.wraps_single_values()));
        };
        let wraps =
            settings::boolean(&stated.value).ok_or_else(|| stated.takes("true or false"))?;
        let is_possible = if wraps { can_wrap(kind) } else { can_unwrap(kind) };
        if !is_possible {
            let how = if wraps { "never" } else { "always" };
            let error = stated.span.invalid(format!("{} {how} wraps a value", kind.name()));
            return Err(error.fix("remove WRAP_SINGLE_VALUE"));
        }
        if columns != 1 {
            return Err(stated
                .span
                .invalid(format!(
                    "WRAP_SINGLE_VALUE is for a value of one column, and this has {columns}"
                ))
                .fix("remove it"));
        }
        Ok(!wraps)
    }

    /// Settles what depends on the relation's columns, and checks that each format holds them.
    pub fn fit_formats(&self, relation: &mut Relation, settings: &Settings) -> Result<()> {
        let parts = [
            (Part::Key, relation.key_fields(), relation.key_format.clone()),
            (Part::Value, relation.value_fields(), relation.value_format.clone()),
        ];
        let [key, value] = parts.map(|(part, fields, mut format)| {
            format.unwrapped = self.is_unwrapped(part, format.kind, fields.len(), settings)?;
            if part == Part::Key && format.kind == FormatKind::Avro {
                format.full_name.get_or_insert_with(|| avro_key_name(&relation.name));
            }
            let spec = Spec { format: &format, fields: &fields, topic: &relation.topic.name, part };
            let span = self.stated_format(part)?.map_or(self.span, |(_, span)| span);
            let fix = format!("{} chooses the format", named(part, "FORMAT"));
            weir_formats::check(spec).map_err(|error| span.invalid(error).fix(fix))?;
            Ok(format)
        });
        (relation.key_format, relation.value_format) = (key?, value?);
        Ok(())
    }
}

fn separator(text: &str) -> Option<char> {
    match text {
        "SPACE" => Some(' '),
        "TAB" => Some('\t'),
        _ => text.parse().ok().filter(|it: &char| !it.is_whitespace()),
    }
}

fn representation(text: &str) -> Option<ProtobufNullable> {
    match text.to_ascii_uppercase().as_str() {
        "OPTIONAL" => Some(ProtobufNullable::Optional),
        "WRAPPER" => Some(ProtobufNullable::Wrapper),
        _ => None,
    }
}

pub(super) fn registry_error(error: RegistryError, span: Span) -> Error {
    match error {
        RegistryError::Unavailable(_) => span.error(ErrorKind::Unavailable, error),
        _ => span.invalid(error),
    }
}
