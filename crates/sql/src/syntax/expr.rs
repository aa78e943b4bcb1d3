//! Parses expressions, by precedence.

use weir_plan::Comparison;
use weir_types::{SqlType, limits};

use super::ast::{Expr, ExprKind, Name};
use super::cursor::Parser;
use super::lexer::{Kind, Token};
use super::literal;
use crate::error::{Result, Span};

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Or,
    And,
    Not,
    Predicate,
    Concatenation,
    Sum,
    Product,
    Sign,
    Postfix,
}

const COMPARISONS: [(&str, Comparison); 9] = [
    ("=", Comparison::Equal),
    ("<>", Comparison::NotEqual),
    ("!=", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
    ("IS DISTINCT FROM", Comparison::Distinct),
    ("IS NOT DISTINCT FROM", Comparison::NotDistinct),
];

impl Parser<'_> {
    pub fn expr(&mut self) -> Result<Expr> {
        self.binding(Precedence::Or)
    }

    /// An expression with no comparison or logic outside parentheses.
    pub fn value(&mut self) -> Result<Expr> {
        self.binding(Precedence::Concatenation)
    }

    /// An expression whose operators bind at least as tightly as `floor`.
    fn binding(&mut self, floor: Precedence) -> Result<Expr> {
        self.nested(|parser| {
            let start = parser.here();
            let mut left = parser.operand()?;
            while let Some(precedence) = parser.operator().filter(|found| *found >= floor) {
                let kind = parser.operation(left, precedence)?;
                left = parser.node(kind, start)?;
            }
            Ok(left)
        })
    }

    pub fn node(&self, kind: Box<ExprKind>, start: Span) -> Result<Expr> {
        let span = self.since(start);
        let height = kind.children().iter().map(|child| child.height + 1).max().unwrap_or(0);
        if height > limits::NESTING {
            return Err(span.too_deep());
        }
        Ok(Expr { kind, span, height })
    }

    /// The precedence of the operator that comes next.
    fn operator(&self) -> Option<Precedence> {
        let token = self.peek().filter(|token| matches!(token.kind, Kind::Word | Kind::Symbol))?;
        Some(match token.text.as_str() {
            "OR" => Precedence::Or,
            "AND" => Precedence::And,
            "=" | "<>" | "!=" | "<" | "<=" | ">" | ">=" | "IS" | "NOT" | "IN" | "LIKE"
            | "BETWEEN" => Precedence::Predicate,
            "||" => Precedence::Concatenation,
            "+" | "-" => Precedence::Sum,
            "*" | "/" | "%" => Precedence::Product,
            "[" => Precedence::Postfix,
            "->" if !self.sees("-> *") => Precedence::Postfix,
            _ => return None,
        })
    }

    fn operation(&mut self, left: Expr, precedence: Precedence) -> Result<Box<ExprKind>> {
        match precedence {
            Precedence::Or => self.chain(left, "OR", Precedence::And, ExprKind::Or),
            Precedence::And => self.chain(left, "AND", Precedence::Not, ExprKind::And),
            Precedence::Not | Precedence::Predicate => self.predicate(left),
            Precedence::Concatenation => self.arithmetic(left, Precedence::Sum),
            Precedence::Sum => self.arithmetic(left, Precedence::Product),
            Precedence::Product => self.arithmetic(left, Precedence::Sign),
            Precedence::Sign | Precedence::Postfix => self.postfix(left),
        }
    }

    /// A run of ANDs, or of ORs, is one node however long it is.
    fn chain(
        &mut self,
        first: Expr,
        word: &'static str,
        floor: Precedence,
        kind: fn(Vec<Expr>) -> ExprKind,
    ) -> Result<Box<ExprKind>> {
        let mut operands = vec![first];
        while self.eat(word) {
            operands.push(self.binding(floor)?);
        }
        Ok(Box::new(kind(operands)))
    }

    fn arithmetic(&mut self, left: Expr, floor: Precedence) -> Result<Box<ExprKind>> {
        let sign = self.take(Kind::Symbol).ok_or_else(|| self.expected("an operator"))?;
        let name = if sign.is("||") { "CONCAT" } else { &sign.text };
        Ok(call(name, sign.span, vec![left, self.binding(floor)?]))
    }

    fn postfix(&mut self, of: Expr) -> Result<Box<ExprKind>> {
        if self.eat("->") {
            return Ok(Box::new(ExprKind::Field { of, name: self.name("a field's name")? }));
        }
        let start = self.here();
        self.expect("[")?;
        let index = self.expr()?;
        self.expect("]")?;
        Ok(call("[]", self.since(start), vec![of, index]))
    }

    fn predicate(&mut self, left: Expr) -> Result<Box<ExprKind>> {
        if let Some(comparison) = self.choose(&COMPARISONS) {
            return Ok(Box::new(ExprKind::Compare { comparison, left, right: self.value()? }));
        }
        let start = left.span;
        let is = self.eat("IS");
        let negated = self.eat("NOT");
        let test = if is {
            self.expect("NULL")?;
            Box::new(ExprKind::IsNull(left))
        } else if self.eat("BETWEEN") {
            self.between(left)?
        } else if self.eat("IN") {
            self.membership(left)?
        } else {
            self.like(left)?
        };
        Ok(if negated { Box::new(ExprKind::Not(self.node(test, start)?)) } else { test })
    }

    fn between(&mut self, value: Expr) -> Result<Box<ExprKind>> {
        let low = self.value()?;
        self.expect("AND")?;
        Ok(Box::new(ExprKind::Between { value, low, high: self.value()? }))
    }

    fn membership(&mut self, value: Expr) -> Result<Box<ExprKind>> {
        self.no_subquery()?;
        self.expect("(")?;
        let list = self.separated(Self::expr)?;
        self.expect(")")?;
        Ok(Box::new(ExprKind::In { value, list }))
    }

    fn like(&mut self, value: Expr) -> Result<Box<ExprKind>> {
        let span = self.here();
        if !self.eat("LIKE") {
            return Err(self.expected("BETWEEN, IN or LIKE"));
        }
        let mut arguments = vec![value, self.value()?];
        arguments.extend(self.after("ESCAPE", Self::value)?);
        Ok(call("LIKE", span, arguments))
    }

    fn operand(&mut self) -> Result<Expr> {
        let start = self.here();
        self.no_subquery()?;
        if self.eat("(") {
            let inner = self.expr()?;
            return self.expect(")").map(|()| inner);
        }
        if self.eat("+") {
            return self.binding(Precedence::Sign);
        }
        let rules: [(_, fn(&mut Self) -> _); 7] = [
            ("NOT", Self::negation),
            ("-", Self::negative),
            ("CASE", Self::case),
            ("CAST (", Self::cast),
            ("ARRAY [", Self::array),
            ("MAP (", Self::map),
            ("STRUCT (", Self::structure),
        ];
        let kind = match self.choose(&rules) {
            Some(rule) => rule(self)?,
            None => self.literal_or_name()?,
        };
        self.node(kind, start)
    }

    fn no_subquery(&self) -> Result<()> {
        match self.sees("( SELECT") || self.sees("( WITH") {
            true => Err(self
                .here()
                .invalid("a subquery can stand only in FROM, JOIN or WITH")
                .fix("join it, and read its column")),
            false => Ok(()),
        }
    }

    fn negation(&mut self) -> Result<Box<ExprKind>> {
        Ok(Box::new(ExprKind::Not(self.binding(Precedence::Not)?)))
    }

    /// The sign is part of a number, or the least INT and BIGINT could not be written.
    fn negative(&mut self) -> Result<Box<ExprKind>> {
        let span = self.here();
        match self.take(Kind::Number) {
            Some(digits) => literal::number(&format!("-{}", digits.text), span).map(constant),
            None => Ok(call("NEGATE", span, vec![self.binding(Precedence::Sign)?])),
        }
    }

    fn case(&mut self) -> Result<Box<ExprKind>> {
        let operand = (!self.sees("WHEN")).then(|| self.expr()).transpose()?;
        self.expect("WHEN")?;
        let mut branches = vec![self.pair("THEN")?];
        while self.eat("WHEN") {
            branches.push(self.pair("THEN")?);
        }
        let otherwise = self.after("ELSE", Self::expr)?;
        self.expect("END")?;
        Ok(Box::new(ExprKind::Case { operand, branches, otherwise }))
    }

    fn pair(&mut self, between: &'static str) -> Result<(Expr, Expr)> {
        let first = self.expr()?;
        self.expect(between)?;
        Ok((first, self.expr()?))
    }

    fn cast(&mut self) -> Result<Box<ExprKind>> {
        let value = self.expr()?;
        self.expect("AS")?;
        let ty = self.sql_type()?;
        self.expect(")")?;
        Ok(Box::new(ExprKind::Cast { value, ty }))
    }

    fn array(&mut self) -> Result<Box<ExprKind>> {
        Ok(Box::new(ExprKind::Array(self.until("]", Self::expr)?)))
    }

    fn map(&mut self) -> Result<Box<ExprKind>> {
        Ok(Box::new(ExprKind::Map(self.until(")", |parser| parser.pair(":="))?)))
    }

    fn structure(&mut self) -> Result<Box<ExprKind>> {
        let fields = self.until(")", |parser| {
            let name = parser.name("a field's name")?;
            parser.expect(":=")?;
            Ok((name, parser.expr()?))
        })?;
        Ok(Box::new(ExprKind::Struct(fields)))
    }

    fn literal_or_name(&mut self) -> Result<Box<ExprKind>> {
        if let Some(literal) = self.literal()? {
            return Ok(constant(literal));
        }
        let name = self.name("an expression")?;
        if self.eat("(") {
            return self.call(name);
        }
        Ok(Box::new(match self.after(".", |parser| parser.name("a column's name"))? {
            Some(column) => ExprKind::Column { source: Some(name), name: column },
            None => ExprKind::Column { source: None, name },
        }))
    }

    fn literal(&mut self) -> Result<Option<weir_plan::Expr>> {
        let (value, tokens) = match self.rest() {
            [Token { kind: Kind::Number, text, span }, ..] => (literal::number(text, *span)?, 1),
            [Token { kind: Kind::String, text, .. }, ..] => (literal::string(text), 1),
            [word, ..] if word.is("NULL") => (literal::null(SqlType::Null), 1),
            [word, ..] if word.is("TRUE") || word.is("FALSE") => {
                (literal::boolean(word.is("TRUE")), 1)
            }
            [word, Token { kind: Kind::String, text, span }, ..] if word.is("DECIMAL") => {
                (literal::decimal(text).ok_or_else(|| span.invalid("this is not a DECIMAL"))?, 2)
            }
            _ => return Ok(None),
        };
        self.skip(tokens);
        Ok(Some(value))
    }
}

pub(super) fn constant(literal: weir_plan::Expr) -> Box<ExprKind> {
    Box::new(ExprKind::Literal(literal))
}

fn call(name: &str, span: Span, arguments: Vec<Expr>) -> Box<ExprKind> {
    Box::new(ExprKind::Call { name: Name { text: name.to_owned(), span }, arguments })
}
