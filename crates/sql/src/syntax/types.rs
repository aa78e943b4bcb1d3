//! Parses types and the definitions of columns.

use weir_types::{ColumnKind, SqlType};

use super::ast::{ColumnDefinition, Type, TypeKind};
use super::cursor::Parser;
use crate::error::Result;

pub(crate) const SCALARS: [(&str, SqlType); 11] = [
    ("BOOLEAN", SqlType::Boolean),
    ("INT", SqlType::Int),
    ("INTEGER", SqlType::Int),
    ("BIGINT", SqlType::BigInt),
    ("DOUBLE", SqlType::Double),
    ("STRING", SqlType::String),
    ("VARCHAR", SqlType::String),
    ("BYTES", SqlType::Bytes),
    ("DATE", SqlType::Date),
    ("TIME", SqlType::Time),
    ("TIMESTAMP", SqlType::Timestamp),
];

/// The most digits that a DECIMAL type may state. Values have a limit of their own.
const PRECISION: u32 = 1000;

impl Parser<'_> {
    pub fn column_definition(&mut self) -> Result<ColumnDefinition> {
        let name = self.name("a column's name")?;
        let ty = self.sql_type()?;
        let primary = self.eat("PRIMARY KEY");
        let kind = if primary || self.eat("KEY") {
            ColumnKind::Key
        } else if self.eat("HEADERS") {
            ColumnKind::Headers
        } else if self.eat("HEADER (") {
            let header = self.string()?.text;
            self.expect(")")?;
            ColumnKind::Header(header)
        } else {
            ColumnKind::Value
        };
        Ok(ColumnDefinition { name, ty, kind, primary })
    }

    pub fn sql_type(&mut self) -> Result<Type> {
        let start = self.here();
        let kind = self.nested(Self::type_kind)?;
        Ok(Type { kind, span: self.since(start) })
    }

    fn type_kind(&mut self) -> Result<TypeKind> {
        if self.eat("ARRAY") {
            self.expect("<")?;
            let element = Box::new(self.sql_type()?);
            self.expect(">").map(|()| TypeKind::Array(element))
        } else if self.eat("MAP") {
            self.expect("<")?;
            let key = Box::new(self.sql_type()?);
            self.expect(",")?;
            let value = Box::new(self.sql_type()?);
            self.expect(">").map(|()| TypeKind::Map(key, value))
        } else if self.eat("STRUCT <>") {
            Ok(TypeKind::Struct(Vec::new()))
        } else if self.eat("STRUCT") {
            self.expect("<")?;
            let field =
                |parser: &mut Self| Ok((parser.name("a field's name")?, parser.sql_type()?));
            self.until(">", field).map(TypeKind::Struct)
        } else {
            self.simple_type()
        }
    }

    fn simple_type(&mut self) -> Result<TypeKind> {
        if self.eat("DECIMAL") {
            return self.decimal().map(TypeKind::Scalar);
        }
        if !self.sees_name() {
            return Err(self.expected("a type"));
        }
        let Some(scalar) = self.choose(&SCALARS) else {
            return Ok(TypeKind::Named(self.name("a type")?.text));
        };
        // `VARCHAR(STRING)` is how ksqlDB describes a string, and it ignores a length.
        if !self.eat("( STRING )") && self.eat("(") {
            self.whole_number::<u32>()?;
            self.expect(")")?;
        }
        Ok(TypeKind::Scalar(scalar))
    }

    fn decimal(&mut self) -> Result<SqlType> {
        let start = self.here();
        let advice = |error: crate::Error| error.fix("write DECIMAL(precision, scale)");
        self.expect("(").map_err(advice)?;
        let precision = self.whole_number()?;
        self.expect(",").map_err(advice)?;
        let scale = self.whole_number()?;
        self.expect(")")?;
        if !(1..=PRECISION).contains(&precision) || scale > precision {
            return Err(self.since(start).invalid(format!(
                "a DECIMAL's precision is from 1 to {PRECISION}, and no less than its scale"
            )));
        }
        Ok(SqlType::Decimal { precision, scale })
    }
}
