//! JSON's spellings, which a case file would normalise.

use weir_plan::FormatKind;
use weir_types::SqlType::{self, BigInt, Boolean, Double, Int, String, Time};

use crate::codec::{Codec, assert_refused, fields};

fn column(ty: SqlType) -> Codec {
    Codec::new(FormatKind::Json, fields([("V", ty)]))
}

fn read(ty: SqlType, json: &str) -> Result<std::string::String, std::string::String> {
    let row = column(ty).decode(format!(r#"{{"v": {json}}}"#))?;
    Ok(row[r#"{"V":"#.len()..row.len() - 1].into())
}

#[test]
fn an_exact_name_wins_wherever_it_stands_and_a_quoted_name_takes_no_other_case() {
    let codec = Codec::new(FormatKind::Json, fields([("ID", Int), ("id", Int), ("Mixed", Int)]));
    let decode = |json: &str| codec.decode(json).unwrap();
    assert_eq!(decode(r#"{"ID":1,"id":2,"Id":3,"MIXED":4}"#), r#"{"ID":1,"id":2,"Mixed":null}"#);
    assert_eq!(decode(r#"{"Mixed":4,"id":2}"#), r#"{"ID":2,"id":2,"Mixed":4}"#);
}

#[test]
fn long_escaped_and_accented_names_match_in_any_case() {
    let names =
        [("STARTS_ALIKE_A_ENDS_ALIKE", Int), ("STARTS_ALIKE_B_ENDS_ALIKE", Int), ("GRÖSSE", Int)];
    let row = Codec::new(FormatKind::Json, fields(names))
        .decode(r#"{"größe":3,"starts_alike_\u0062_ends_alike":2,"starts_alike_c_ends_alike":9}"#);
    assert_eq!(
        row.unwrap(),
        r#"{"STARTS_ALIKE_A_ENDS_ALIKE":null,"STARTS_ALIKE_B_ENDS_ALIKE":2,"GRÖSSE":3}"#
    );
}

#[test]
fn numbers_are_exact_or_refused() {
    let money = SqlType::Decimal { precision: 5, scale: 2 };
    for (ty, json, expected) in [
        (Int, "-7.9", "-7"),
        (Int, "12e2", "1200"),
        (BigInt, "-9223372036854775808", "-9223372036854775808"),
        (Double, "-0.0", "-0.0"),
        (Double, "0.30000000000000004", "0.30000000000000004"),
        (Double, r#""-Infinity""#, r#""-Infinity""#),
        (money.clone(), "15E-1", "1.50"),
        (money.clone(), r#""1.500""#, "1.50"),
    ] {
        assert_eq!(read(ty, json).unwrap(), expected);
    }
    assert_refused(read(Int, "2147483648"), "`V`: a number this far from zero");
    assert_refused(read(BigInt, "9223372036854775808"), "far from zero");
    assert_refused(read(Time, "86400000"), "outside a day");
    assert_refused(read(money.clone(), "1.005"), "more decimal places");
    assert_refused(read(money, "1000"), "too many digits");
}

#[test]
fn anything_is_a_string() {
    assert_eq!(
        read(String, r#"{ "a" : [1, "x \" y"] }"#).unwrap(),
        r#""{\"a\":[1,\"x \\\" y\"]}""#
    );
    assert_eq!(read(String, r#"["a",1.50,[null]]"#).unwrap(), r#""[a, 1.50, [null]]""#);
    assert_eq!(
        read(String, r#""\ud83d\ude00 \ud83d \u001f\/""#).unwrap(),
        "\"😀 \u{fffd} \\u001F/\""
    );
}

#[test]
fn a_map_keeps_the_last_value_of_a_repeated_key() {
    for size in [2, 40] {
        let entries = |value| {
            (0..size).map(|key| format!(r#""{key}":{value}"#)).collect::<Vec<_>>().join(",")
        };
        let map = read(SqlType::map(String, Int), &format!("{{{},{}}}", entries(1), entries(2)));
        assert_eq!(map.unwrap(), format!("{{{}}}", entries(2)));
    }
}

#[test]
fn a_column_of_the_wrong_type_refuses_the_record_even_if_it_is_not_read() {
    let codec = column(SqlType::array(SqlType::Struct(fields([("OK", Boolean)]))));
    let arena = weir_types::Arena::new();
    let decoded =
        codec.decode_with(&mut codec.decoder(|_| false), br#"{"v":[{"ok":"secret"}]}"#, &arena);
    assert_eq!(decoded.unwrap_err(), "`V`->`OK`: a string cannot be read as BOOLEAN");
}

#[test]
fn nesting_is_limited_in_fields_that_are_read_and_in_those_that_are_not() {
    for name in ["v", "unread"] {
        let nested = |depth| format!(r#"{{"{name}":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
        assert!(column(String).decode(nested(127)).is_ok());
        assert_refused(column(String).decode(nested(128)), "limit of 128");
        assert_refused(column(String).decode(nested(1_000_000)), "limit of 128");
    }
}

#[test]
fn null_in_place_of_an_object_is_a_null_record_and_other_values_are_refused() {
    assert_eq!(column(Int).decode(" null ").unwrap(), "null");
    assert_refused(column(Int).decode("[1]"), "expected an object");
    assert_refused(column(Int).decode("{} {}"), "expected nothing more");
    assert_refused(column(Int).decode(b"{\"other\":\"\xff\"}"), "UTF-8");
    assert_refused(column(Int).decode(b"\0\0\0\0\xc8{}"), "use JSON_SR");
}
