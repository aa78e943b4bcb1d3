//! One call of a scalar function: its arguments, and how its code reads them.

use std::cell::RefCell;
use std::fmt::{Display, Write};

use bumpalo::collections::{String as ArenaString, Vec as ArenaVec};
use weir_types::{Arena, Decimal, DecimalError, Value, limits};

use crate::{EvalError, Signature};

/// A scalar function, table function, operator or cast, compiled for one call site.
pub trait Scalar: Send {
    fn call<'a>(
        &self,
        arguments: &[Value<'a>],
        cx: &Context<'a, '_>,
    ) -> Result<Value<'a>, EvalError>;
}

/// Runs the lambda at an argument position with the given parameters.
pub type Lambda<'a, 'l> = dyn Fn(usize, &[Value<'a>]) -> Result<Value<'a>, EvalError> + 'l;

pub struct Context<'a, 'l> {
    pub arena: &'a Arena,
    pub lambda: &'l Lambda<'a, 'l>,
}

impl<'a> Context<'a, 'a> {
    /// For a call that has no lambda.
    pub fn new(arena: &'a Arena) -> Self {
        Self { arena, lambda: &|_, _| Err(EvalError("the call has no lambda")) }
    }
}

/// Why a function's code ends early. Reading a NULL argument with `?` makes the result NULL.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stop {
    Null,
    Error(EvalError),
}

pub(crate) type Flow<T> = Result<T, Stop>;
pub(crate) type Outcome<'a> = Flow<Value<'a>>;

impl From<EvalError> for Stop {
    fn from(error: EvalError) -> Self {
        Self::Error(error)
    }
}

impl From<DecimalError> for Stop {
    fn from(error: DecimalError) -> Self {
        Self::Error(error.into())
    }
}

pub(crate) fn fail<T>(message: &'static str) -> Flow<T> {
    Err(EvalError(message).into())
}

/// Refuses a result that outgrows its `input` by more than the limit.
pub(crate) fn check_size(size: usize, input: usize) -> Result<(), EvalError> {
    if size > input + limits::GENERATED_ELEMENTS { Err(EvalError::TOO_LARGE) } else { Ok(()) }
}

pub(crate) struct Call<'a, 'c> {
    pub values: &'c [Value<'a>],
    pub arena: &'a Arena,
    pub lambda: &'c Lambda<'a, 'c>,
    pub signature: &'c Signature,
}

/// Declares the readers of arguments. An absent optional argument reads as NULL.
macro_rules! readers {
    ($($name:ident: $variant:ident -> $type:ty),* $(,)?) => {$(
        #[inline]
        pub fn $name(&self, position: usize) -> Flow<$type> {
            match self.values.get(position) {
                Some(&Value::$variant(value)) => Ok(value),
                _ => Err(Stop::Null),
            }
        }
    )*};
}

impl<'a> Call<'a, '_> {
    readers! {
        boolean: Boolean -> bool,
        int: Int -> i32,
        bigint: BigInt -> i64,
        double: Double -> f64,
        decimal: Decimal -> &'a Decimal,
        text: String -> &'a str,
        bytes: Bytes -> &'a [u8],
        date: Date -> i32,
        time: Time -> i32,
        timestamp: Timestamp -> i64,
        array: Array -> &'a [Value<'a>],
        map: Map -> &'a [(Value<'a>, Value<'a>)],
    }

    /// An argument of any type, which may be NULL.
    #[inline]
    pub fn value(&self, position: usize) -> Value<'a> {
        self.values.get(position).copied().unwrap_or_default()
    }

    /// Reads an optional argument, which is `default` only when the call leaves it out.
    #[inline]
    pub fn optional<T>(
        &self,
        position: usize,
        read: impl Fn(&Self, usize) -> Flow<T>,
        default: T,
    ) -> Flow<T> {
        if position < self.values.len() { read(self, position) } else { Ok(default) }
    }

    /// Reads an argument that names one of `choices`, in either case.
    pub fn keyword<T, const N: usize>(
        &self,
        position: usize,
        choices: [(&str, T); N],
        unknown: &'static str,
    ) -> Flow<T> {
        let word = self.text(position)?;
        let chosen = choices.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
        chosen.map_or(fail(unknown), |(_, choice)| Ok(choice))
    }

    pub fn new_text(&self, capacity: usize) -> ArenaString<'a> {
        ArenaString::with_capacity_in(capacity, self.arena)
    }

    pub fn new_decimal(&self, decimal: Decimal) -> Outcome<'a> {
        Ok(Value::decimal(decimal, self.arena))
    }

    pub fn collect<T>(&self, items: impl IntoIterator<Item = T>) -> &'a mut [T] {
        ArenaVec::from_iter_in(items, self.arena).into_bump_slice_mut()
    }

    pub fn new_array(&self, elements: impl IntoIterator<Item = Value<'a>>) -> Outcome<'a> {
        Ok(Value::Array(self.collect(elements)))
    }
}

/// Appends what `value` displays.
pub(crate) fn push(text: &mut ArenaString<'_>, value: impl Display) {
    write!(text, "{value}").expect("writing to memory cannot fail");
}

pub(crate) fn finish(text: ArenaString<'_>) -> Outcome<'_> {
    Ok(Value::String(text.into_bump_str()))
}

/// Something that is costly to make from text: a pattern, a format or a zone.
pub(crate) trait Compile: Sized {
    fn compile(text: &str) -> Result<Self, EvalError>;
}

/// The last thing that a call site compiled. A constant is thus compiled once, even a faulty one.
pub(crate) struct Cached<T>(RefCell<Option<(String, Result<T, EvalError>)>>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(RefCell::new(None))
    }
}

impl<T: Compile> Cached<T> {
    pub fn with<R>(&self, text: &str, apply: impl FnOnce(&mut T) -> Flow<R>) -> Flow<R> {
        let mut last = self.0.borrow_mut();
        last.take_if(|(source, _)| source != text);
        let (_, compiled) = last.get_or_insert_with(|| (text.to_owned(), T::compile(text)));
        apply(compiled.as_mut().map_err(|error| *error)?)
    }
}
