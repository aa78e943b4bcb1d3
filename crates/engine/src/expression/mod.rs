//! Evaluates expressions whose functions and constants were settled when the plan was compiled.

mod compile;

use std::cell::RefCell;
use std::cmp::Ordering;

use smallvec::SmallVec;
use weir_functions::{EvalError, Scalar, equal};
use weir_plan::{Comparison, Expr};
use weir_types::{Arena, Decimal, OwnedValue, Timestamp, Value, Window};

pub(crate) use compile::compile_all;
pub use compile::describe;

use crate::flow::{Change, Row};
use crate::{BuildError, Output};

const NULL_CONDITION: EvalError =
    EvalError("a condition is NULL; give it a value with COALESCE, or compare it with TRUE");

/// The errors that gave NULL, until they are reported.
#[derive(Default)]
pub(crate) struct Failures(RefCell<Vec<EvalError>>);

impl Failures {
    /// The result, or the default (NULL, for a value) with the error noted.
    #[inline]
    pub fn absorb<T: Default>(&self, result: Result<T, EvalError>) -> T {
        result.unwrap_or_else(|error| {
            self.note(error);
            T::default()
        })
    }

    #[cold]
    fn note(&self, error: EvalError) {
        if error != EvalError::NULL_OPERAND {
            self.0.borrow_mut().push(error);
        }
    }

    #[inline]
    pub fn report(&mut self, output: &mut dyn Output) {
        let errors = self.0.get_mut();
        if !errors.is_empty() {
            errors.drain(..).for_each(|error| output.expression_error(error.0));
        }
    }
}

/// What an expression reads.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a, 's> {
    change: &'s Change<'a>,
    row: Row<'a>,
    parameters: &'s [Value<'a>],
    failures: &'s Failures,
}

impl<'a, 's> Scope<'a, 's> {
    #[inline]
    pub fn new(change: &'s Change<'a>, failures: &'s Failures) -> Self {
        Self { change, row: change.row.unwrap_or_default(), parameters: &[], failures }
    }

    #[inline]
    pub fn with_row(self, row: Row<'a>) -> Self {
        Self { row, ..self }
    }

    /// The values of `expressions`, with NULL for each that fails.
    #[inline]
    pub fn values(&self, expressions: &'a [Expression]) -> Row<'a> {
        self.change.arena.alloc_slice_fill_iter(expressions.iter().map(|each| each.value(self)))
    }
}

pub(crate) enum Expression {
    Column(usize),
    /// A constant that borrows nothing.
    Plain(Value<'static>),
    Text(Box<str>),
    Decimal(Box<Decimal>),
    /// Any other constant.
    Packed(OwnedValue),
    Key(usize),
    RowTime,
    WindowStart,
    WindowEnd,
    Parameter(usize),
    Call(Box<dyn Scalar>, Box<[Expression]>),
    /// A call with a lambda among its arguments.
    Apply(Box<dyn Scalar>, Box<[Expression]>),
    Lambda(Box<Expression>),
    /// Gives NULL if it fails, and lets the expression around it go on.
    Caught(Box<Expression>),
    Cast(Box<dyn Scalar>, Box<Expression>),
    Compare(Comparison, Box<[Expression; 2]>),
    In(Box<Expression>, Box<[Expression]>),
    IsNull(Box<Expression>),
    Not(Box<Expression>),
    And(Box<[Expression]>),
    Or(Box<[Expression]>),
    Case(Box<[[Expression; 2]]>, Box<Expression>),
    Field(Box<Expression>, usize),
    Array(Box<[Expression]>),
    Map(Box<[[Expression; 2]]>),
    Struct(Box<[Expression]>),
}

impl Expression {
    /// Its value, or NULL if it fails.
    #[inline]
    pub fn value<'a>(&'a self, scope: &Scope<'a, '_>) -> Value<'a> {
        scope.failures.absorb(self.eval(scope))
    }

    /// Whether it is true, which it is not if it fails.
    #[inline]
    pub fn passes<'a>(&'a self, scope: &Scope<'a, '_>) -> bool {
        matches!(self.value(scope), Value::Boolean(true))
    }

    /// The leaves are inlined into their parents, so that most expressions take one call.
    #[inline(always)]
    fn eval<'a>(&'a self, scope: &Scope<'a, '_>) -> Result<Value<'a>, EvalError> {
        match self {
            // A row that is NULL or deleted has no columns.
            Self::Column(index) => scope.row.get(*index).copied().ok_or(EvalError::NULL_OPERAND),
            Self::Plain(value) => Ok(*value),
            Self::Text(text) => Ok(Value::String(text)),
            _ => self.compute(scope),
        }
    }

    fn compute<'a>(&'a self, scope: &Scope<'a, '_>) -> Result<Value<'a>, EvalError> {
        let Change { key, window, time, arena, .. } = *scope.change;
        let millis = |time: Timestamp| Value::BigInt(time.0);
        Ok(match self {
            Self::Column(_) | Self::Plain(_) | Self::Text(_) => self.eval(scope)?,
            Self::Decimal(decimal) => Value::Decimal(decimal),
            Self::Packed(value) => value.get(arena),
            Self::Key(index) => key.get(*index).copied().unwrap_or_default(),
            Self::RowTime => millis(time),
            Self::WindowStart => window.map_or(Value::Null, |window| millis(window.start)),
            Self::WindowEnd => window.map_or(Value::Null, |window| millis(window.end)),
            Self::Parameter(index) => scope.parameters.get(*index).copied().unwrap_or_default(),
            Self::Call(function, arguments) => {
                function.call(eval_all(arguments, scope)?, &weir_functions::Context::new(arena))?
            }
            Self::Apply(function, arguments) => apply(&**function, arguments, scope)?,
            Self::Lambda(_) => Value::Null,
            Self::Caught(inner) => inner.value(scope),
            Self::Cast(cast, value) => {
                let context = weir_functions::Context::new(arena);
                scope.failures.absorb(cast.call(&[value.value(scope)], &context))
            }
            Self::Compare(comparison, operands) => {
                let [left, right] = &**operands;
                Value::Boolean(compare(*comparison, &left.eval(scope)?, &right.eval(scope)?))
            }
            Self::In(value, list) => {
                let value = value.eval(scope)?;
                let is_value = |item: &'a Self| Ok(equal(&value, &item.eval(scope)?));
                Value::Boolean(!value.is_null() && any(list, is_value)?)
            }
            Self::IsNull(value) => Value::Boolean(value.eval(scope)?.is_null()),
            Self::Not(condition) => Value::Boolean(!condition.holds(scope)?),
            Self::And(all) => Value::Boolean(!any(all, |each| Ok(!each.holds(scope)?))?),
            Self::Or(all) => Value::Boolean(any(all, |each| each.holds(scope))?),
            Self::Case(branches, otherwise) => {
                for [condition, result] in branches {
                    if condition.holds(scope)? {
                        return result.eval(scope);
                    }
                }
                otherwise.eval(scope)?
            }
            Self::Field(of, index) => match of.eval(scope)? {
                Value::Struct(fields) => fields.get(*index).copied().unwrap_or_default(),
                _ => Value::Null,
            },
            Self::Array(elements) => Value::Array(scope.values(elements)),
            Self::Struct(fields) => Value::Struct(scope.values(fields)),
            Self::Map(entries) => map(entries, scope),
        })
    }

    #[inline]
    fn holds<'a>(&'a self, scope: &Scope<'a, '_>) -> Result<bool, EvalError> {
        match self.eval(scope)? {
            Value::Boolean(holds) => Ok(holds),
            _ => Err(NULL_CONDITION),
        }
    }
}

#[inline]
fn eval_all<'a>(all: &'a [Expression], scope: &Scope<'a, '_>) -> Result<Row<'a>, EvalError> {
    let values = scope.change.arena.alloc_slice_fill_copy(all.len(), Value::Null);
    for (value, expression) in values.iter_mut().zip(all) {
        *value = expression.eval(scope)?;
    }
    Ok(values)
}

#[inline]
fn any<'a>(
    all: &'a [Expression],
    test: impl Fn(&'a Expression) -> Result<bool, EvalError>,
) -> Result<bool, EvalError> {
    all.iter().map(test).find(|outcome| *outcome != Ok(false)).unwrap_or(Ok(false))
}

fn apply<'a>(
    function: &dyn Scalar,
    arguments: &'a [Expression],
    scope: &Scope<'a, '_>,
) -> Result<Value<'a>, EvalError> {
    let lambda = |position: usize, values: &[Value<'a>]| {
        let Some(Expression::Lambda(body)) = arguments.get(position) else {
            return Err(EvalError("the argument is not a lambda"));
        };
        let parameters: SmallVec<[_; 6]> = scope.parameters.iter().chain(values).copied().collect();
        body.eval(&Scope { parameters: &parameters, ..*scope })
    };
    let context = weir_functions::Context { arena: scope.change.arena, lambda: &lambda };
    function.call(eval_all(arguments, scope)?, &context)
}

/// Of entries with equal keys, the last gives the value.
fn map<'a>(entries: &'a [[Expression; 2]], scope: &Scope<'a, '_>) -> Value<'a> {
    let map = scope.change.arena.alloc_slice_fill_copy(entries.len(), (Value::Null, Value::Null));
    let mut length = 0;
    for [key, value] in entries {
        let key = key.value(scope);
        let at = map[..length].iter().position(|entry| equal(&entry.0, &key)).unwrap_or(length);
        map[at] = (key, value.value(scope));
        length = length.max(at + 1);
    }
    Value::Map(&map[..length])
}

#[inline]
fn compare(comparison: Comparison, left: &Value<'_>, right: &Value<'_>) -> bool {
    use Comparison::*;
    let order = match (left, right, comparison) {
        (Value::BigInt(left), Value::BigInt(right), _) => Some(left.cmp(right)),
        (Value::Int(left), Value::Int(right), _) => Some(left.cmp(right)),
        (Value::String(left), Value::String(right), Equal) => return left == right,
        (_, _, Distinct) => return !equal(left, right),
        (_, _, NotDistinct) => return equal(left, right),
        (Value::Null, _, _) | (_, Value::Null, _) => return false,
        (Value::Double(left), Value::Double(right), _) => left.partial_cmp(right),
        (_, _, Equal) => return equal(left, right),
        (_, _, NotEqual) => return !equal(left, right),
        _ => left.compare(right),
    };
    match comparison {
        Equal | NotDistinct => order == Some(Ordering::Equal),
        NotEqual | Distinct => order != Some(Ordering::Equal),
        Less => order.is_some_and(Ordering::is_lt),
        LessOrEqual => order.is_some_and(Ordering::is_le),
        Greater => order.is_some_and(Ordering::is_gt),
        GreaterOrEqual => order.is_some_and(Ordering::is_ge),
    }
}

/// One expression, for use outside a plan.
pub struct Evaluator(Expression);

impl Evaluator {
    pub fn new(expr: &Expr) -> Result<Self, BuildError> {
        Expression::compile(expr).map(Self)
    }

    /// Its value, or NULL if it fails.
    pub fn eval<'a>(
        &'a self,
        key: &'a [Value<'a>],
        window: Option<Window>,
        row: &'a [Value<'a>],
        timestamp: Timestamp,
        arena: &'a Arena,
    ) -> Value<'a> {
        let change = Change::new(key, window, Some(row), timestamp, arena);
        self.0.value(&Scope::new(&change, &Failures::default()))
    }

    /// The value of an expression that reads no row, or the first error in it.
    pub fn constant<'a>(&'a self, arena: &'a Arena) -> Result<Value<'a>, EvalError> {
        self.0.constant(arena)
    }
}
