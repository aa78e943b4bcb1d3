//! Variance, standard deviation and correlation.

use weir_types::pack::Corrupt;
use weir_types::{Arena, Value};

use super::state::{Boxed, Stored};
use super::{Done, Fold, Row};
use crate::EvalError;
use crate::library::Library;

pub(super) fn declare(library: &mut Library) {
    library
        .aggregate("VAR_SAMP", "The sample variance, and 0 for fewer than two values.")
        .folds("value DOUBLE -> DOUBLE", |_, _| Box::new(Spread(|variance| variance)))
        .example_over("VAR_SAMP(x)", "1, 3, NULL, 5", "4.0");
    library
        .aggregate(
            "STDDEV_SAMPLE",
            "The sample standard deviation, and 0 for fewer than two values.",
        )
        .folds("value DOUBLE -> DOUBLE", |_, _| Box::new(Spread(f64::sqrt)))
        .example_over("STDDEV_SAMPLE(x)", "1, 3, 5", "2.0")
        .example_over("STDDEV_SAMPLE(x)", "1", "0.0");
    library
        .aggregate("STDDEV_SAMP", "The same as STDDEV_SAMPLE.")
        .folds("value DOUBLE -> DOUBLE", |_, _| Box::new(Spread(f64::sqrt)))
        .example_over("STDDEV_SAMP(x)", "1, 3, 5", "2.0");
    library
        .aggregate(
            "CORRELATION",
            "Pearson's coefficient over the rows in which neither value is NULL, and NaN if either \
             does not vary.",
        )
        .folds("x DOUBLE, y DOUBLE -> DOUBLE", |_, _| Box::new(Correlation))
        .example_over("CORRELATION(x, 10 - x)", "1, 2, 4", "-1.0")
        .example_over("CORRELATION(x, x)", "1", "NaN");
}

/// Stored as the count, then the sums.
#[derive(Clone, Copy, Debug)]
struct Moments<const N: usize> {
    count: i64,
    sums: [f64; N],
}

impl<const N: usize> Default for Moments<N> {
    fn default() -> Self {
        Self { count: 0, sums: [0.0; N] }
    }
}

impl<const N: usize> Moments<N> {
    /// Once every value is retracted, so is the error of rounding that they left.
    fn change(&mut self, count: i64, terms: [f64; N]) {
        self.count = self.count.wrapping_add(count);
        for (sum, term) in self.sums.iter_mut().zip(terms) {
            *sum = if self.count == 0 { 0.0 } else { *sum + term };
        }
    }
}

impl<const N: usize> Boxed for Moments<N> {}

impl<const N: usize> Stored for Moments<N> {
    fn write(&self, out: &mut Vec<u8>) {
        self.count.write(out);
        self.sums.iter().for_each(|sum| sum.write(out));
    }

    fn read(input: &mut &[u8]) -> Result<Self, Corrupt> {
        let mut moments = Self { count: i64::read(input)?, ..Self::default() };
        for sum in &mut moments.sums {
            *sum = f64::read(input)?;
        }
        Ok(moments)
    }
}

/// Keeps the sums of the values and of their squared distances from the mean, by the method of
/// Youngs and Cramer. Its field makes the result from the variance.
struct Spread(fn(f64) -> f64);

impl Spread {
    fn change(state: &mut Moments<2>, row: Row<'_, '_>, step: f64) -> Done {
        if let Value::Double(x) = *row.value() {
            let (count, sum) = (state.count as f64, state.sums[0]);
            let distance = x * (count + 1.0) - (sum + x);
            let pairs = count * (count + step);
            let squares = if pairs > 0.0 { distance * distance / pairs } else { 0.0 };
            state.change(step as i64, [step * x, step * squares]);
        }
        Ok(())
    }
}

impl Fold for Spread {
    type State = Moments<2>;
    const RETRACTS: bool = true;

    fn add(&self, state: &mut Moments<2>, row: Row<'_, '_>) -> Done {
        Self::change(state, row, 1.0)
    }

    fn retract(&self, state: &mut Moments<2>, row: Row<'_, '_>) -> Done {
        Self::change(state, row, -1.0)
    }

    fn merge(&self, state: &mut Moments<2>, later: &Moments<2>) -> Done {
        let (m, n, [sum, squares]) = (state.count as f64, later.count as f64, later.sums);
        let gap = if m * n > 0.0 { state.sums[0] / m - sum / n } else { 0.0 };
        state.change(later.count, [sum, squares + m * n * gap * gap / (m + n)]);
        Ok(())
    }

    fn result<'a>(&self, state: &Moments<2>, _: &'a Arena) -> Result<Value<'a>, EvalError> {
        // Retraction can round the sum of squares to just under zero.
        let is_flat = state.count < 2 || state.sums[1] < 0.0;
        let variance = if is_flat { 0.0 } else { state.sums[1] / (state.count - 1) as f64 };
        Ok(Value::Double(self.0(variance)))
    }
}

/// Keeps the sums of x, y, x², y² and xy.
struct Correlation;

impl Correlation {
    fn change(state: &mut Moments<5>, row: Row<'_, '_>, step: f64) -> Done {
        if let [Value::Double(x), Value::Double(y)] = *row.arguments {
            state.change(step as i64, [x, y, x * x, y * y, x * y].map(|term| step * term));
        }
        Ok(())
    }
}

impl Fold for Correlation {
    type State = Moments<5>;
    const RETRACTS: bool = true;

    fn is_order_free(&self) -> bool {
        true
    }

    fn add(&self, state: &mut Moments<5>, row: Row<'_, '_>) -> Done {
        Self::change(state, row, 1.0)
    }

    fn retract(&self, state: &mut Moments<5>, row: Row<'_, '_>) -> Done {
        Self::change(state, row, -1.0)
    }

    fn merge(&self, state: &mut Moments<5>, later: &Moments<5>) -> Done {
        state.change(later.count, later.sums);
        Ok(())
    }

    fn result<'a>(&self, state: &Moments<5>, _: &'a Arena) -> Result<Value<'a>, EvalError> {
        let (n, [x, y, xx, yy, xy]) = (state.count as f64, state.sums);
        let spread = ((n * xx - x * x) * (n * yy - y * y)).sqrt();
        let varies = state.count > 1 && spread > 0.0;
        Ok(Value::Double(if varies { (n * xy - x * y) / spread } else { f64::NAN }))
    }
}
