//! Parses calls of functions, with their lambdas, DISTINCT, FILTER and OVER.

use super::ast::{Expr, ExprKind, Name};
use super::cursor::Parser;
use super::expr::constant;
use super::lexer::{Kind, Token};
use super::literal;
use crate::error::Result;

/// Their first argument is a unit of time, written as a keyword.
const TAKE_A_UNIT: [&str; 6] =
    ["DATEADD", "DATESUB", "TIMEADD", "TIMESUB", "TIMESTAMPADD", "TIMESTAMPSUB"];

impl Parser<'_> {
    /// What follows a function's name and its opening parenthesis.
    pub fn call(&mut self, mut name: Name) -> Result<Box<ExprKind>> {
        name.text = name.text.to_uppercase();
        if name.text == "ROW_NUMBER" {
            return self.row_number();
        }
        let distinct = self.eat("DISTINCT");
        let mut arguments = Vec::new();
        if TAKE_A_UNIT.contains(&name.text.as_str()) {
            arguments.push(self.unit_argument()?);
        }
        if !self.eat("* )") {
            arguments.extend(self.until(")", Self::argument)?);
        }
        self.modifiers(name, arguments, distinct)
    }

    fn modifiers(
        &mut self,
        name: Name,
        arguments: Vec<Expr>,
        distinct: bool,
    ) -> Result<Box<ExprKind>> {
        let filter = self.after("FILTER (", |parser| {
            parser.expect("WHERE")?;
            let test = parser.expr()?;
            parser.expect(")").map(|()| test)
        })?;
        if self.sees("OVER (") {
            return Err(name
                .span
                .invalid(format!("only ROW_NUMBER() takes OVER, and this is {}", name.text))
                .fix("to aggregate, use GROUP BY, with WINDOW for a span of time"));
        }
        Ok(Box::new(match distinct || filter.is_some() {
            true => ExprKind::Aggregate { name, arguments, distinct, filter },
            false => ExprKind::Call { name, arguments },
        }))
    }

    fn row_number(&mut self) -> Result<Box<ExprKind>> {
        self.expect(")")?;
        self.expect("OVER (")?;
        let partition = self.after("PARTITION BY", Self::keys)?.unwrap_or_default();
        let order = self.order_by()?;
        self.expect(")")?;
        Ok(Box::new(ExprKind::RowNumber { partition, order }))
    }

    fn unit_argument(&mut self) -> Result<Expr> {
        let start = self.here();
        let (unit, _) = self.unit()?;
        let unit = self.node(constant(literal::string(unit)), start)?;
        self.expect(",").map(|()| unit)
    }

    fn argument(&mut self) -> Result<Expr> {
        let start = self.here();
        match self.lambda_parameters()? {
            None => self.expr(),
            Some(parameters) => {
                let body = self.expr()?;
                self.node(Box::new(ExprKind::Lambda { parameters, body }), start)
            }
        }
    }

    /// Takes `x =>` or `(x, y) =>`, if one comes next.
    fn lambda_parameters(&mut self) -> Result<Option<Vec<Name>>> {
        let listed = self.sees("(");
        let is_parameter = |token: &&Token| token.kind != Kind::Symbol || token.is(",");
        let arrow = match listed {
            true => self.rest()[1..].iter().take_while(is_parameter).count() + 2,
            false => 1,
        };
        if !self.rest().get(arrow).is_some_and(|token| token.is("=>")) {
            return Ok(None);
        }
        let parameter = |parser: &mut Self| parser.name("a parameter's name");
        let names =
            if self.eat("(") { self.until(")", parameter)? } else { vec![parameter(self)?] };
        self.expect("=>").map(|()| Some(names))
    }
}
