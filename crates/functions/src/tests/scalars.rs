//! Scalar functions and casts, on awkward input.

use std::cell::RefCell;

use fastrand::Rng;
use weir_types::{Arena, SqlType, Value};

use super::generate::{calls, has_type, row, types, value};
use crate::{Argument, Context, EvalError, Kind, cast, resolve, scalar};

#[test]
fn any_input_gives_an_error_or_a_value_of_the_declared_type() {
    let random = RefCell::new(Rng::with_seed(1));
    for (function, arguments, signature) in
        calls().into_iter().filter(|c| c.0.kind != Kind::Aggregate)
    {
        let code = scalar(function.name, &arguments).unwrap();
        let returns = match function.kind {
            Kind::Table => SqlType::array(signature.returns),
            _ => signature.returns,
        };
        let parses = arguments.iter().any(|argument| *argument.ty() == SqlType::String);
        for _ in 0..if parses { 300 } else { 20 } {
            let arena = Arena::new();
            let values = row(&arguments, &mut random.borrow_mut(), &arena);
            let lambda = |at: usize, _: &[Value]| {
                Ok(value(arguments[at].ty(), &mut random.borrow_mut(), &arena))
            };
            let result = code.call(&values, &Context { arena: &arena, lambda: &lambda });
            let is_typed = result.as_ref().map_or(true, |result| has_type(result, &returns));
            assert!(is_typed, "{}{values:?} gave {result:?}", function.name);
        }
    }
}

#[test]
fn any_cast_gives_an_error_or_a_value_of_its_type() {
    let mut random = Rng::with_seed(2);
    for (from, to) in types().iter().flat_map(|from| types().into_iter().map(move |to| (from, to)))
    {
        let Ok(code) = cast(from, &to) else { continue };
        for _ in 0..300 {
            let arena = Arena::new();
            let value = value(from, &mut random, &arena);
            let result = code.call(&[value], &Context::new(&arena));
            assert!(
                result.as_ref().map_or(true, |result| has_type(result, &to)),
                "{value:?} as {to}"
            );
        }
    }
}

#[test]
fn arguments_cast_to_their_parameters_choose_the_same_overload() {
    let mut accepted = 0;
    for name in crate::names() {
        for (a, b) in types().iter().flat_map(|a| types().into_iter().map(move |b| (a, b))) {
            let Ok(first) = resolve(name, &[a.clone(), b].map(Argument::of)) else { continue };
            let cast: Vec<_> = first.parameters.iter().cloned().map(Argument::of).collect();
            assert_eq!(resolve(name, &cast), Ok(first), "{name}");
            accepted += 1;
        }
    }
    assert!(accepted > 300);
}

fn call_with_strings(name: &str, texts: &[&str]) -> Result<String, EvalError> {
    let code = scalar(name, &vec![Argument::of(SqlType::String); texts.len()]).unwrap();
    let (arena, values) =
        (Arena::new(), Vec::from_iter(texts.iter().map(|text| Value::String(text))));
    code.call(&values, &Context::new(&arena)).map(|value| format!("{value:?}"))
}

#[test]
fn like_agrees_with_a_regular_expression() {
    let mut random = Rng::with_seed(3);
    let mut word = |letters: &[char]| -> String {
        (0..random.usize(..6)).map(|_| letters[random.usize(..letters.len())]).collect()
    };
    for _ in 0..200 {
        let pattern = word(&['a', 'é', '%', '_']);
        let regex = format!("^{}$", pattern.replace('%', ".*").replace('_', "."));
        let regex = regex::Regex::new(&regex).unwrap();
        for text in [(); 10].map(|()| word(&['a', 'é'])) {
            let expected = format!("Boolean({})", regex.is_match(&text));
            assert_eq!(
                call_with_strings("LIKE", &[&text, &pattern]),
                Ok(expected),
                "{text} {pattern}"
            );
        }
    }
}

#[test]
fn a_pattern_that_backtracks_without_end_is_stopped() {
    let error = call_with_strings("REGEXP_EXTRACT", &[r"(a|aa)+\1b", &"a".repeat(60)]).unwrap_err();
    assert!(error.0.contains("limit"), "{error}");
}

#[test]
fn replacing_cannot_grow_a_string_past_the_limit() {
    let long = "a".repeat(2000);
    for name in ["REPLACE", "REGEXP_REPLACE"] {
        assert_eq!(call_with_strings(name, &[&long, "a", &long]), Err(EvalError::TOO_LARGE));
    }
}

#[test]
fn a_lambda_that_makes_too_much_is_stopped() {
    let lambda = Argument::Lambda { parameters: vec![SqlType::Int], returns: SqlType::Int };
    let code = scalar("TRANSFORM", &[Argument::of(SqlType::array(SqlType::Int)), lambda]).unwrap();
    let arena = Arena::new();
    let wasteful = |_, _: &[Value]| {
        arena.alloc_layout(std::alloc::Layout::new::<[u8; 1 << 20]>());
        Ok(Value::Int(0))
    };
    let call =
        |array| code.call(&[Value::Array(array)], &Context { arena: &arena, lambda: &wasteful });
    assert!(call(&[Value::Int(0); 10]).is_ok());
    assert!(call(&[Value::Int(0); 300]).unwrap_err().0.contains("256 MiB"));
}

#[test]
fn printing_elements_that_share_a_large_value_is_stopped() {
    let (arena, large) = (Arena::new(), "a".repeat(1 << 20));
    let code = cast(&SqlType::array(SqlType::String), &SqlType::String).unwrap();
    let elements = [Value::String(&large); 17];
    let error = code.call(&[Value::Array(&elements)], &Context::new(&arena)).unwrap_err();
    assert!(error.0.contains("16 MiB"));
}
