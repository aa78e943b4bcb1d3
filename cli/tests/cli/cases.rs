//! `weir test`.

use serde_json::json;

use crate::check::{TAKINGS, TAPS, project};
use crate::program::Folder;

const CASES: &str = "resources: [app]
tests:
  - name: fares add up
    inputs:
      - {topic: taps, key: n, value: {fare: 2}}
      - {topic: taps, key: n, value: {fare: 3}}
    outputs:
      - {topic: TAKINGS, key: n, value: {total: 2}}
      - {topic: TAKINGS, key: n, value: {total: 5}}
";

fn folder(cases: &str) -> Folder {
    Folder::with(&[("x/app/a.yaml", &project(TAKINGS)), ("x/cases.yaml", cases)])
}

#[test]
fn yaml_cases_run_on_the_resources_beside_them() {
    folder(CASES).weir("test --thorough x").expect(0, "1 passed, 0 failed");
    folder(&CASES.replace("total: 5", "total: 6"))
        .weir("test x")
        .expect(1, "record 2: value.total is 5, expected 6");
}

#[test]
fn a_misspelt_field_cannot_make_a_yaml_case_pass() {
    folder(&CASES.replace("outputs", "output"))
        .weir("test x")
        .expect(2, "x/cases.yaml:7:5: unknown field `tests[0].output`; did you mean `outputs`?");
    folder(&CASES.replace("tests", "test")).weir("test x").expect(2, "did you mean `tests`?");
}

#[test]
fn other_files_in_a_folder_are_passed_over() {
    let folder = folder(CASES);
    folder.write("x/package.json", "{}");
    folder.write("x/app/chart/service.yaml", "{{- if .Values.on }}\nkind: Service\n{{- end }}");
    folder.weir("test x").expect(0, "1 passed");
    folder.weir("check x").expect(0, "2 checked");
    folder.weir("check x/app/chart/service.yaml").expect(1, "invalid YAML");
}

#[test]
fn running_no_case_is_an_error() {
    folder(CASES).weir("test x --filter nothing").expect(2, "no case");
    folder(CASES).weir("test x/app/a.yaml").expect(2, "has no `tests`");
}

#[test]
fn json_output_has_one_line_a_run_even_beside_a_broken_file() {
    let cases = json!({"tests": [
        {"name": "runs", "format": ["JSON", "AVRO"], "statements": [TAPS.replace("JSON", "{FORMAT}"), TAKINGS]},
        {"name": "is off", "enabled": false, "statements": []},
        {"name": "is not refused", "statements": [TAPS], "expectedException": {}},
    ]});
    let folder =
        Folder::with(&[("a.json", "{\"tests\": [\n  {]}"), ("b.json", &cases.to_string())]);
    assert_eq!(
        folder.weir("test --output json a.json b.json").expect(2, "a.json:2:4: ").out,
        r#"{"file":"b.json","name":"runs","format":"JSON","expects":"output","passed":true}
{"file":"b.json","name":"runs","format":"AVRO","expects":"output","passed":true}
{"file":"b.json","name":"is not refused","format":null,"expects":"error","passed":false}
"#
    );
}
