//! A record that a window cannot take is set aside and counted, and harms no other.

use anyhow::Result;
use serde_json::json;
use weir_tests::{Namespace, Record, wait_for_value};

use crate::LONG_AGO;

const MINUTE: i64 = 60_000;
const YEAR_2099: i64 = 4_070_908_800_000;

#[test]
fn a_late_record_and_one_dated_2099_are_dead_letters_and_later_records_count() -> Result<()> {
    let mut namespace = Namespace::new()?;
    let now = LONG_AGO + 10 * MINUTE;
    let sale = |amount: i64, time| Record::json("till", json!({ "amount": amount })).at(time);
    let (late, future) = (sale(20, LONG_AGO), sale(4000, YEAR_2099));
    let sales = [sale(1, now), late.clone(), sale(300, now), future.clone(), sale(50_000, now)];
    namespace.topic("sales").create(1)?.write(sales)?;
    let mut query = namespace.run(
        "CREATE STREAM sales (till STRING KEY, amount BIGINT)
           WITH (kafka_topic='{ns}.sales', value_format='JSON');
         CREATE TABLE takings WITH (kafka_topic='{ns}.takings') AS
           SELECT till, SUM(amount) AS total FROM sales
           WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 1 MINUTE) GROUP BY till;",
    )?;

    let expected = vec![(("till".to_owned(), now), json!({ "TOTAL": 50_301 }))];
    wait_for_value("the other records are summed", &expected, || {
        query.sink.rows()?.iter().map(|row| Ok((row.windowed_key()?, row.value_json()?))).collect()
    })?;

    let letters = query.dead_letters.wait_for_records(2)?;
    assert_eq!(letters.len(), 2);
    for (letter, (sent, reason, offset)) in
        letters.iter().zip([(late, "late", "1"), (future, "future", "3")])
    {
        assert_eq!((&letter.key, &letter.value), (&sent.key, &sent.value));
        assert_eq!(letter.headers["weir.reason"], reason);
        assert_eq!(letter.headers["weir.topic"], namespace.topic("sales").name);
        assert_eq!(letter.headers["weir.offset"], offset);
        wait_for_value("it is in the metrics", &1.0, || {
            query.workers[0]
                .metric("weir_worker_dead_letters_total", &format!("reason=\"{reason}\""))
        })?;
    }
    Ok(())
}
