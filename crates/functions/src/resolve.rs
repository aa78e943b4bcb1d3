//! Chooses a function's overload for a call, and compiles it.

use weir_types::{OwnedValue, SqlType};

use crate::library::{Code, LIBRARY};
use crate::{Aggregate, Function, Kind, Scalar, SignatureError};

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Value { ty: SqlType, literal: Option<OwnedValue> },
    Lambda { parameters: Vec<SqlType>, returns: SqlType },
}

impl Argument {
    /// A value that is not a literal.
    pub fn of(ty: SqlType) -> Self {
        Self::Value { ty, literal: None }
    }

    /// A value's type, or that of a lambda's result.
    pub fn ty(&self) -> &SqlType {
        let (Self::Value { ty, .. } | Self::Lambda { returns: ty, .. }) = self;
        ty
    }

    pub(crate) fn literal(&self) -> Option<&OwnedValue> {
        match self {
            Self::Value { literal, .. } => literal.as_ref(),
            Self::Lambda { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    /// One for each argument. For a lambda, it is the type of the result.
    pub parameters: Vec<SqlType>,
    /// For a table function, the type of one row.
    pub returns: SqlType,
    /// Whether it is an aggregate that can undo a row, as aggregating a table needs.
    pub retracts: bool,
}

/// Every function and operator, by name.
pub fn functions() -> impl Iterator<Item = &'static Function> {
    LIBRARY.functions.values()
}

/// The names of the functions and operators, in upper case.
pub fn names() -> impl Iterator<Item = &'static str> {
    functions().map(|function| function.name)
}

pub fn kind(name: &str) -> Option<Kind> {
    find(name).ok().map(Function::kind)
}

/// Chooses the overload. The compiler then casts each argument to its parameter's type; resolving
/// those again gives the same overload.
pub fn resolve(name: &str, arguments: &[Argument]) -> Result<Signature, SignatureError> {
    choose(name, arguments).map(|(_, signature)| signature)
}

/// The parameter types of a lambda argument, given the arguments that are not lambdas.
pub fn lambda_parameters(name: &str, values: &[SqlType]) -> Result<Vec<SqlType>, SignatureError> {
    let function = find(name)?;
    let mut shapes = function.overloads.iter().map(|overload| &overload.shape);
    shapes.find_map(|shape| shape.lambda_parameters(values)).ok_or_else(|| {
        mismatch(function, values.iter().map(SqlType::to_string).chain(["a lambda".into()]))
    })
}

pub fn scalar(name: &str, arguments: &[Argument]) -> Result<Box<dyn Scalar>, SignatureError> {
    match choose(name, arguments)? {
        (Code::Scalar(make), signature) => Ok(make(signature)),
        _ => Err(SignatureError(format!("{name} is an aggregate; use it with GROUP BY"))),
    }
}

/// A table function's result is an array of its rows, or NULL for none.
pub use scalar as table;

pub fn aggregate(name: &str, arguments: &[Argument]) -> Result<Box<dyn Aggregate>, SignatureError> {
    match choose(name, arguments)? {
        (Code::Aggregate(make), signature) => Ok(make(&signature, arguments)),
        _ => Err(SignatureError(format!("{name} is not an aggregate"))),
    }
}

fn find(name: &str) -> Result<&'static Function, SignatureError> {
    let function = LIBRARY.functions.get(name.to_ascii_uppercase().as_str());
    function.ok_or_else(|| SignatureError(format!("there is no function named {name}")))
}

fn choose(
    name: &str,
    arguments: &[Argument],
) -> Result<(&'static Code, Signature), SignatureError> {
    let function = find(name)?;
    let fits = function.overloads.iter().filter_map(|o| Some((o.shape.fit(arguments)?, o)));
    let mut fits: Vec<_> = fits.collect();
    fits.sort_by_key(|((distance, _), _)| *distance);
    let is_tie = matches!(&fits[..], [((first, _), _), ((second, _), _), ..] if first == second);
    if is_tie && arguments.iter().any(|argument| *argument.ty() == SqlType::Null) {
        let name = function.name;
        return Err(SignatureError(format!(
            "the call of {name} is ambiguous; cast NULL to a type"
        )));
    }
    let Some(((_, mut signature), overload)) = fits.into_iter().next() else {
        return Err(mismatch(function, arguments.iter().map(describe)));
    };
    if let Some(rule) = overload.rule {
        rule(&mut signature, arguments)
            .map_err(|reason| SignatureError(format!("{}: {reason}", function.name)))?;
    }
    if let Code::Aggregate(make) = overload.code {
        let code = make(&signature, arguments);
        signature.retracts = code.retracts() || code.extreme().is_some();
    }
    Ok((&overload.code, signature))
}

fn describe(argument: &Argument) -> String {
    match argument {
        Argument::Value { ty, .. } => ty.to_string(),
        Argument::Lambda { parameters, returns } => {
            format!("({}) => {returns}", list(parameters.iter().map(SqlType::to_string)))
        }
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn mismatch(function: &Function, given: impl Iterator<Item = String>) -> SignatureError {
    let accepted = function.signatures().collect::<Vec<_>>().join("; ");
    let (name, given) = (function.name, list(given));
    SignatureError(format!("{name} does not accept ({given}); cast to fit one of: {accepted}"))
}
