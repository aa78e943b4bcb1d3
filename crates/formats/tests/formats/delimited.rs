//! DELIMITED's quoting, and the lines that it refuses.

use weir_plan::FormatKind;
use weir_types::SqlType;

use crate::codec::{Codec, assert_refused, fields};

fn two_strings() -> Codec {
    Codec::new(FormatKind::Delimited, fields([("A", SqlType::String), ("B", SqlType::String)]))
}

#[test]
fn fields_are_quoted_as_in_java() {
    for (row, line) in [
        (r#"{"A":"-1","B":"-1"}"#, r#""-1",-1"#),
        (r#"{"A":"","B":""}"#, r#""","#),
        (r##"{"A":null,"B":"#tag"}"##, r##","#tag""##),
        (r#"{"A":"a \"b\"","B":"c "}"#, r#""a ""b""","c ""#),
    ] {
        assert_eq!(String::from_utf8(two_strings().encode(row).unwrap()).unwrap(), line);
    }
}

#[test]
fn a_record_is_one_line_with_a_field_for_each_column() {
    let codec = two_strings();
    assert_eq!(codec.decode("\"a\nb\" ,\r\n").unwrap(), r#"{"A":"a\nb","B":null}"#);
    assert_refused(codec.decode("a"), "fewer than 2");
    assert_refused(codec.decode("a,b,"), "more than 2");
    assert_refused(codec.decode("a,b\nc"), "more than one line");
    assert_refused(codec.decode("a,\"b"), "never closed");
    assert_refused(codec.decode("\"a\"x,b"), "follows a closing quote");
}
