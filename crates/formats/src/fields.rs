//! Which column a schema's field stands for, and where a decoded column goes.

use std::collections::HashMap;

use weir_types::Field;

/// Columns to decode, with the place in the row of each that is read.
#[derive(Clone, Debug)]
pub struct Columns {
    pub fields: Vec<Field>,
    pub slots: Vec<Option<usize>>,
}

impl Columns {
    /// The fields of a struct, which are all read, each into its own position.
    pub fn all(fields: &[Field]) -> Self {
        Self { fields: fields.to_vec(), slots: (0..fields.len()).map(Some).collect() }
    }

    /// For each of a schema's field names, the column that reads it and its slot.
    pub fn read_from<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
    ) -> impl Iterator<Item = Option<(&Field, usize)>> {
        let read = |column: usize| Some((&self.fields[column], self.slots[column]?));
        pair(&self.fields, names).into_iter().map(move |column| column.and_then(read))
    }
}

/// For each of a schema's field names, the position of its column, which no other name has.
/// Exact names are paired first, and then those that differ in case or punctuation.
pub fn pair<'n>(columns: &[Field], names: impl IntoIterator<Item = &'n str>) -> Vec<Option<usize>> {
    let fold = |name: &str| without_punctuation(name).to_uppercase();
    let mut free: HashMap<_, _> =
        columns.iter().map(|field| field.name.as_str()).zip(0..).collect();
    let exact: Vec<_> = names.into_iter().map(|name| (name, free.remove(name))).collect();
    let unpaired = columns.iter().rev().filter_map(|field| free.get_key_value(field.name.as_str()));
    let mut free: HashMap<_, _> = unpaired.map(|(name, &column)| (fold(name), column)).collect();
    exact.into_iter().map(|(name, column)| column.or_else(|| free.remove(&fold(name)))).collect()
}

/// A column's name as a field of Avro, which allows neither dots nor hyphens.
pub fn without_punctuation(name: &str) -> String {
    name.replace(['.', '-'], "_")
}

/// Whether Avro and Protobuf take this as the name of a field or a type.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

#[cfg(test)]
mod tests {
    use weir_types::SqlType;

    use super::*;

    #[test]
    fn an_exact_name_takes_its_column_before_one_of_another_case() {
        let columns = ["ID", "a-b", "Other"].map(|name| Field::new(name, SqlType::Int));
        assert_eq!(pair(&columns, ["id", "A_B", "ID", "none"]), [None, Some(1), Some(0), None]);
    }
}
