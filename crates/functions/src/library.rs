//! How functions are declared, and the library of all of them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use weir_types::{SqlType, Value};

use crate::call::{Call, Outcome, Stop};
use crate::shape::Shape;
use crate::{Aggregate, Argument, Context, EvalError, Scalar, Signature};

pub(crate) static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let mut library = Library::default();
    crate::scalar::declare(&mut library);
    crate::aggregate::declare(&mut library);
    library
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Aggregate,
    Table,
}

#[derive(Default)]
pub(crate) struct Library {
    pub functions: BTreeMap<&'static str, Function>,
    /// The headings of the manual. A function stands under the last that was declared before it.
    pub sections: Vec<&'static str>,
}

/// Everything about one function or operator.
pub struct Function {
    pub name: &'static str,
    pub section: &'static str,
    pub description: &'static str,
    pub examples: Vec<Example>,
    pub(crate) kind: Kind,
    pub(crate) overloads: Vec<Overload>,
}

pub struct Example {
    /// An expression. An aggregate's reads the column `x`.
    pub sql: &'static str,
    /// For an aggregate, the values of `x` in the rows of a group, as SQL with commas between.
    pub rows: Option<&'static str>,
    /// The result cast to a string, with quotes around one that is a string already; `NULL`; or
    /// `error`. A table function's rows have `; ` between them.
    pub result: &'static str,
}

pub(crate) struct Overload {
    pub shape: Shape,
    /// Gives the result's type where the shape cannot say it.
    pub rule: Option<Rule>,
    pub code: Code,
}

/// Sees the call's arguments, and a signature to complete. An error says what is wrong.
pub(crate) type Rule = fn(&mut Signature, &[Argument]) -> Result<(), String>;
pub(crate) type MakeAggregate = fn(&Signature, &[Argument]) -> Box<dyn Aggregate>;

pub(crate) enum Code {
    Scalar(Box<dyn Fn(Signature) -> Box<dyn Scalar> + Send + Sync>),
    Aggregate(MakeAggregate),
}

impl Library {
    pub fn section(&mut self, heading: &'static str, modules: &[fn(&mut Self)]) {
        self.sections.push(heading);
        modules.iter().for_each(|declare| declare(self));
    }

    pub fn scalar(&mut self, name: &'static str, description: &'static str) -> &mut Function {
        self.add(Kind::Scalar, name, description)
    }

    pub fn add(
        &mut self,
        kind: Kind,
        name: &'static str,
        description: &'static str,
    ) -> &mut Function {
        let section = self.sections.last().expect("a function is declared in a section");
        let (examples, overloads) = (Vec::new(), Vec::new());
        let function = Function { name, section, description, examples, kind, overloads };
        assert!(!self.functions.contains_key(name), "{name} is declared twice");
        self.functions.entry(name).or_insert(function)
    }
}

impl Function {
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Each overload, as the manual shows it: `LEN(text STRING) -> INT`.
    pub fn signatures(&self) -> impl Iterator<Item = String> {
        self.overloads.iter().map(|overload| overload.shape.show(self.name))
    }

    /// Adds an overload; `Shape` has the syntax of `shape`. Between two that fit a call equally
    /// well, the first wins.
    pub(crate) fn code<F>(&mut self, shape: &'static str, code: F) -> &mut Self
    where
        F: for<'a> Fn(&Call<'a, '_>) -> Outcome<'a> + Copy + Send + Sync + 'static,
    {
        self.cached(shape, move |call, (): &()| code(call))
    }

    /// Adds an overload whose code keeps something between the calls from one site.
    pub(crate) fn cached<S, F>(&mut self, shape: &'static str, code: F) -> &mut Self
    where
        S: Default + Send + 'static,
        F: for<'a> Fn(&Call<'a, '_>, &S) -> Outcome<'a> + Copy + Send + Sync + 'static,
    {
        let make = move |signature| Box::new(Site { code, signature, state: S::default() }) as _;
        self.overload(shape, Code::Scalar(Box::new(make)))
    }

    pub(crate) fn folds(&mut self, shape: &'static str, make: MakeAggregate) -> &mut Self {
        self.overload(shape, Code::Aggregate(make))
    }

    fn overload(&mut self, shape: &'static str, code: Code) -> &mut Self {
        self.overloads.push(Overload { shape: Shape::parse(shape), rule: None, code });
        self
    }

    /// Gives the last overload a rule.
    pub(crate) fn rule(&mut self, rule: Rule) -> &mut Self {
        self.overloads.last_mut().expect("a rule follows an overload").rule = Some(rule);
        self
    }

    pub(crate) fn example(&mut self, sql: &'static str, result: &'static str) -> &mut Self {
        self.examples.push(Example { sql, rows: None, result });
        self
    }

    pub(crate) fn example_over(
        &mut self,
        sql: &'static str,
        rows: &'static str,
        result: &'static str,
    ) -> &mut Self {
        self.examples.push(Example { sql, rows: Some(rows), result });
        self
    }
}

/// A function's code, at one call site.
struct Site<F, S> {
    code: F,
    signature: Signature,
    state: S,
}

impl<F, S> Scalar for Site<F, S>
where
    F: for<'a> Fn(&Call<'a, '_>, &S) -> Outcome<'a> + Send,
    S: Send,
{
    fn call<'a>(&self, values: &[Value<'a>], cx: &Context<'a, '_>) -> Result<Value<'a>, EvalError> {
        let call = Call { values, arena: cx.arena, lambda: cx.lambda, signature: &self.signature };
        match (self.code)(&call, &self.state) {
            Ok(value) => Ok(value),
            Err(Stop::Null) => Ok(Value::Null),
            Err(Stop::Error(error)) => Err(error),
        }
    }
}

/// The precision and scale that a number has in decimal arithmetic.
pub(crate) fn digits(ty: &SqlType) -> (u32, u32) {
    match *ty {
        SqlType::Decimal { precision, scale } => (precision, scale),
        SqlType::BigInt => (19, 0),
        _ => (10, 0),
    }
}
