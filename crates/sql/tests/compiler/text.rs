//! The text of statements, for programs that edit it.

use weir_sql::{Constant, Template, TokenKind, parse, tokens};

use crate::session;

#[test]
fn any_text_has_tokens() {
    let sql = "select é /* ; */ `a``b`, 'open; quote";
    let found = tokens(sql).into_iter().map(|token| (token.kind, &sql[token.span()]));
    assert_eq!(
        Vec::from_iter(found),
        [
            (TokenKind::Word, "select"),
            (TokenKind::Unreadable, "é"),
            (TokenKind::Quoted, "`a``b`"),
            (TokenKind::Symbol, ","),
            (TokenKind::Unreadable, "'open; quote"),
        ]
    );
}

#[test]
fn a_template_leaves_out_only_the_constants_that_end_tests_of_equality() {
    let sql =
        "SELECT a = 1; FROM t WHERE b='it''s' AND c = -2 and d = 3 + 4 AND e >= 5 AND f = 6.0;";
    let Template { text, constants } = Template::of(sql).unwrap();
    assert_eq!(
        text,
        "SELECT a = 1; FROM t WHERE b= ''  AND c = 0  and d = 3 + 4 AND e >= 5 AND f = 6.0;"
    );
    assert_eq!(constants, [Constant::String("it's".into()), Constant::Integer(-2)]);
    assert_eq!(Template::of("SELECT * FROM t WHERE b = '${b}';"), None);
}

#[test]
fn filling_variables_in_keeps_the_rest_and_never_changes_its_shape() {
    let mut session = session();
    session.define("n", "-1");
    session.define("text", "it's");
    let sql = "select  km-${n}, '${text}', \"km\" -- ${n}\nfrom trips;";
    let filled = session.substitute(&parse(sql).unwrap()[0]).unwrap();
    assert_eq!(filled, "select  km- -1, 'it''s', \"km\" -- ${n}\nfrom trips;");
}
