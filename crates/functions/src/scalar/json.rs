//! Functions of JSON text.

use bumpalo::collections::Vec as ArenaVec;
use weir_types::{Arena, Decimal, Value};

use crate::EvalError;
use crate::call::{Cached, Call, Compile, Flow, Outcome, Stop, check_size, finish};
use crate::entries::Entries;
use crate::json::{self, Json};
use crate::library::Library;
use crate::print::list;

pub(super) fn declare(library: &mut Library) {
    library
        .scalar(
            "EXTRACTJSONFIELD",
            "The value at a path such as `$.a[0][\"b.c\"]`: a string's content, or any other \
             value's JSON. NULL if there is none.",
        )
        .cached("json STRING, path STRING -> STRING", |call, last: &Cached<Path>| {
            let root = Json::new(call.text(0)?);
            let found = last.with(call.text(1)?, |path| path.follow(root, call.arena))?;
            Ok(Value::String(found.text(call.arena)?))
        })
        .example(r#"EXTRACTJSONFIELD('{"a": [{"b": "x"}]}', '$.a[0].b')"#, "'x'")
        .example(r#"EXTRACTJSONFIELD('{"a.b": {"c": 1.50}}', '$["a.b"]')"#, r#"'{"c":1.50}'"#)
        .example(r#"EXTRACTJSONFIELD('{"a": 1}', '$.b')"#, "NULL");
    library
        .scalar("IS_JSON_STRING", "Whether the text is one JSON value. False for NULL.")
        .code("text STRING -> BOOLEAN", |call| {
            let json = Json::new(call.text(0).unwrap_or_default());
            Ok(Value::Boolean(
                json.first().is_ok_and(|value| value.source().len() == json.source().len()),
            ))
        })
        .example("IS_JSON_STRING('[1, null]')", "true")
        .example("IS_JSON_STRING('[1,]')", "false");
    library
        .scalar(
            "JSON_ARRAY_LENGTH",
            "The number of elements, or NULL if the value is not an array.",
        )
        .code("json STRING -> INT", |call| {
            let mut count = 0;
            read(call, Json::is_array)?.elements(|_| {
                count += 1;
                Ok(())
            })?;
            Ok(Value::Int(count))
        })
        .example("JSON_ARRAY_LENGTH('[1, [2, 3]]')", "2")
        .example("JSON_ARRAY_LENGTH('{}')", "NULL");
    library
        .scalar(
            "JSON_ARRAY_CONTAINS",
            "Whether the text is an array with `value` among its elements.",
        )
        .code("json STRING, value T -> BOOLEAN", |call| {
            let mut found = false;
            let visited = Json::new(call.text(0).unwrap_or_default()).elements(|element| {
                found = found || is_same(element, call.value(1), call.arena);
                Ok(())
            });
            Ok(Value::Boolean(found && visited.is_ok()))
        })
        .example(r#"JSON_ARRAY_CONTAINS('[1, "2"]', 1)"#, "true")
        .example(r#"JSON_ARRAY_CONTAINS('[1, "2"]', 2)"#, "false");
    library
        .scalar("JSON_ITEMS", "The JSON of each element, or NULL if the value is not an array.")
        .code("json STRING -> ARRAY<STRING>", |call| {
            let mut items = ArenaVec::new_in(call.arena);
            read(call, Json::is_array)?.elements(|item| {
                item.compact(call.arena).map(|item| items.push(Value::String(item)))
            })?;
            Ok(Value::Array(items.into_bump_slice()))
        })
        .example(r#"JSON_ITEMS('[{"a": 1}, "b"]')"#, r#"[{"a":1}, "b"]"#);
    library
        .scalar("JSON_KEYS", "The names in an object, or NULL if the value is not one.")
        .code("json STRING -> ARRAY<STRING>", |call| {
            let members = members([read(call, Json::is_object)?], call.arena, |_| Ok(""))?;
            call.new_array(members.iter().map(|&(name, _)| name))
        })
        .example(r#"JSON_KEYS('{"a": 1, "b": {"c": 2}}')"#, "[a, b]");
    library
        .scalar("JSON_RECORDS", "An object's values by name, as EXTRACTJSONFIELD gives them.")
        .code("json STRING -> MAP<STRING, STRING>", |call| {
            let object = read(call, Json::is_object)?;
            Ok(Value::Map(members([object], call.arena, |value| value.text(call.arena))?))
        })
        .example(r#"JSON_RECORDS('{"a": "x", "b": [1, 2]}')"#, "{a=x, b=[1,2]}");
    library
        .scalar(
            "JSON_CONCAT",
            "Merges objects, where a later name wins. Otherwise joins arrays, taking any other \
             value as an array of one.",
        )
        .code("first STRING, others STRING... -> STRING", concat)
        .example(r#"JSON_CONCAT('{"a": 1, "b": 1}', '{"b": 2}')"#, r#"'{"a":1,"b":2}'"#)
        .example("JSON_CONCAT('[1, 2]', '3', '{}')", "'[1,2,3,{}]'");
    library
        .scalar(
            "TO_JSON_STRING",
            "The value as JSON. Dates and times are strings, and bytes are base64.",
        )
        .code("value T -> STRING", |call| {
            let mut text = call.new_text(64);
            json::write(&call.value(0), &call.signature.parameters[0], &mut text)?;
            finish(text)
        })
        .example(
            "TO_JSON_STRING(STRUCT(id := 1, tags := ARRAY['a']))",
            r#"'{"ID":1,"TAGS":["a"]}'"#,
        )
        .example("TO_JSON_STRING(CAST('2024-03-09' AS DATE))", r#"'"2024-03-09"'"#)
        .example("TO_JSON_STRING(CAST(NULL AS INT))", "'null'");
}

/// The first argument, if it is of the wanted kind. Another kind is NULL, unless it is malformed.
fn read<'a>(call: &Call<'a, '_>, is_wanted: fn(Json<'a>) -> bool) -> Flow<Json<'a>> {
    let json = Json::new(call.text(0)?);
    if is_wanted(json) { Ok(json) } else { Err(absent(json)) }
}

fn absent(json: Json<'_>) -> Stop {
    match json.first() {
        Err(error) if !json.source().is_empty() => error.into(),
        _ => Stop::Null,
    }
}

/// Names, or the positions of elements.
struct Path(Vec<String>);

impl Compile for Path {
    fn compile(text: &str) -> Result<Self, EvalError> {
        let malformed = EvalError("the path must be `$`, then steps such as `.name` and `[0]`");
        let (mut rest, mut steps) = (text.strip_prefix('$').ok_or(malformed)?, Vec::new());
        while !rest.is_empty() {
            let bracket = rest.strip_prefix('.').unwrap_or(rest);
            let step = if let Some(quoted) = bracket.strip_prefix("[\"") {
                quoted.split_once("\"]")
            } else if let Some(index) = bracket.strip_prefix('[') {
                index.split_once(']')
            } else {
                rest.strip_prefix('.')
                    .map(|name| name.split_at(name.find(['.', '[']).unwrap_or(name.len())))
            };
            let (step, after) = step.ok_or(malformed)?;
            steps.push(step.to_owned());
            rest = after;
        }
        Ok(Self(steps))
    }
}

impl Path {
    fn follow<'a>(&self, root: Json<'a>, arena: &'a Arena) -> Flow<Json<'a>> {
        let root = if self.0.is_empty() { root.first()? } else { root };
        self.0.iter().try_fold(root, |json, step| {
            let (mut found, mut position) = (None, 0);
            if json.is_object() {
                json.members(arena, |name, value| {
                    found = (name == step).then_some(value).or(found);
                    Ok(())
                })?;
            } else if let (true, Ok(wanted)) = (json.is_array(), step.parse::<usize>()) {
                json.elements(|element| {
                    found = (position == wanted).then_some(element).or(found);
                    position += 1;
                    Ok(())
                })?;
            } else {
                return Err(absent(json));
            }
            found.ok_or(Stop::Null)
        })
    }
}

/// A whole number matches only one written without a fraction, and a double only one with.
fn is_same<'a>(element: Json<'a>, value: Value<'_>, arena: &'a Arena) -> bool {
    let source = element.source();
    match value {
        Value::Null => source == "null",
        Value::Boolean(v) => source.parse() == Ok(v),
        Value::Int(v) => source.parse() == Ok(v),
        Value::BigInt(v) => source.parse() == Ok(v),
        Value::Double(v) => source.contains(['.', 'e', 'E']) && source.parse() == Ok(v),
        Value::Decimal(v) => source.parse::<Decimal>() == Ok(*v),
        Value::String(v) => element.is_string() && element.text(arena) == Ok(v),
        _ => false,
    }
}

/// The members of objects, of which the last with a name wins.
fn members<'a>(
    objects: impl IntoIterator<Item = Json<'a>>,
    arena: &'a Arena,
    show: impl Fn(Json<'a>) -> Result<&'a str, EvalError>,
) -> Flow<&'a [(Value<'a>, Value<'a>)]> {
    let mut all = Entries::new(arena);
    for object in objects {
        object.members(arena, |name, value| {
            all.insert(Value::String(name), Value::String(show(value)?));
            Ok(())
        })?;
    }
    Ok(all.finish())
}

fn concat<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let parts = (0..call.values.len()).map(|position| call.text(position).map(Json::new));
    let parts = &*call.arena.alloc_slice_try_fill_iter(parts)?;
    let sizes = parts.iter().map(|part| part.source().len());
    check_size(sizes.clone().sum(), sizes.clone().max().unwrap_or(0))?;
    let mut text = call.new_text(sizes.sum());
    if parts.iter().all(|part| part.is_object()) {
        let members =
            members(parts.iter().copied(), call.arena, |value| value.compact(call.arena))?;
        list(["{", ",", "}"], members, &mut text, |member, text| {
            if let (Value::String(name), Value::String(value)) = member {
                json::write_string(name, text);
                text.extend([":", value]);
            }
            Ok(())
        })?;
        return finish(text);
    }
    text.push('[');
    let mut append = |element: Json<'a>| {
        let separator = if text.len() > 1 { "," } else { "" };
        element.compact(call.arena).map(|element| text.extend([separator, element]))
    };
    for &part in parts {
        if part.is_array() { part.elements(&mut append)? } else { append(part.first()?)? }
    }
    text.push(']');
    finish(text)
}
