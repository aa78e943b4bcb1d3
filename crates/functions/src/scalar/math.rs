//! Functions of doubles.

use weir_types::Value;

use crate::call::{Call, Outcome, fail};
use crate::library::{Function, Library};

pub(super) fn declare(library: &mut Library) {
    library
        .unary("SQRT", "The square root, and NaN for a negative number.", f64::sqrt)
        .example("SQRT(2.25)", "1.5")
        .example("SQRT(-1)", "NaN");
    library.unary("CBRT", "The cube root.", f64::cbrt).example("CBRT(-8)", "-2.0");
    library.unary("EXP", "e to the power of `x`.", f64::exp).example("EXP(0)", "1.0");
    library.unary("LN", "The natural logarithm.", f64::ln).example("LN(0)", "-Infinity");
    library
        .unary("LOG", "The natural logarithm, or that to a positive base other than 1.", f64::ln)
        .binary("base DOUBLE, x DOUBLE -> DOUBLE", |base, x| {
            if base <= 0.0 || base == 1.0 { f64::NAN } else { x.ln() / base.ln() }
        })
        .example("LOG(1)", "0.0")
        .example("LOG(2, 16)", "4.0");
    library
        .scalar("POWER", "`base` to the power of `exponent`.")
        .binary("base DOUBLE, exponent DOUBLE -> DOUBLE", f64::powf)
        .example("POWER(2, -2)", "0.25");
    library
        .unary("SIN", "The sine of an angle in radians.", f64::sin)
        .example("SIN(PI() / 2)", "1.0");
    library
        .unary("COS", "The cosine of an angle in radians.", f64::cos)
        .example("COS(PI())", "-1.0");
    library.unary("TAN", "The tangent of an angle in radians.", f64::tan).example("TAN(0)", "0.0");
    library
        .unary("COT", "The cotangent of an angle in radians.", |x| 1.0 / x.tan())
        .example("COT(0)", "Infinity");
    library.unary("ASIN", "The inverse sine, in radians.", f64::asin).example("ASIN(2)", "NaN");
    library.unary("ACOS", "The inverse cosine, in radians.", f64::acos).example("ACOS(1)", "0.0");
    library
        .unary("ATAN", "The inverse tangent, in radians.", f64::atan)
        .example("ATAN(1) * 4 / PI()", "1.0");
    library
        .scalar("ATAN2", "The angle of the point (x, y), in radians.")
        .binary("y DOUBLE, x DOUBLE -> DOUBLE", f64::atan2)
        .example("DEGREES(ATAN2(1, 0))", "90.0");
    library.unary("SINH", "The hyperbolic sine.", f64::sinh).example("SINH(0)", "0.0");
    library.unary("COSH", "The hyperbolic cosine.", f64::cosh).example("COSH(0)", "1.0");
    library.unary("TANH", "The hyperbolic tangent.", f64::tanh).example("TANH(100)", "1.0");
    library
        .unary("DEGREES", "Converts radians to degrees.", f64::to_degrees)
        .example("DEGREES(PI())", "180.0");
    library
        .unary("RADIANS", "Converts degrees to radians.", f64::to_radians)
        .example("RADIANS(90) / PI()", "0.5");
    library
        .scalar("PI", "The double nearest to π.")
        .code("-> DOUBLE", |_| Ok(Value::Double(std::f64::consts::PI)))
        .example("PI()", "3.141592653589793");
    library
        .scalar("RANDOM", "A random number that is at least 0 and less than 1.")
        .code("-> DOUBLE", |_| Ok(Value::Double(fastrand::f64())))
        .example("FLOOR(RANDOM())", "0.0");
    library
        .scalar(
            "GEO_DISTANCE",
            "The distance over the Earth between two points, in `KM` or in `MILES`.",
        )
        .code(
            "lat1 DOUBLE, lon1 DOUBLE, lat2 DOUBLE, lon2 DOUBLE, [unit STRING] -> DOUBLE",
            distance,
        )
        .example("ROUND(GEO_DISTANCE(0, 0, 90, 0))", "10008")
        .example("ROUND(GEO_DISTANCE(0, 0, 90, 0, 'miles'))", "6219")
        .example("GEO_DISTANCE(91, 0, 0, 0)", "error");
}

impl Library {
    fn unary(
        &mut self,
        name: &'static str,
        description: &'static str,
        code: fn(f64) -> f64,
    ) -> &mut Function {
        self.scalar(name, description)
            .code("x DOUBLE -> DOUBLE", move |call| Ok(Value::Double(code(call.double(0)?))))
    }
}

impl Function {
    fn binary(&mut self, shape: &'static str, code: fn(f64, f64) -> f64) -> &mut Self {
        self.code(shape, move |call| Ok(Value::Double(code(call.double(0)?, call.double(1)?))))
    }
}

fn distance<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let [lat1, lon1, lat2, lon2] =
        [call.double(0)?, call.double(1)?, call.double(2)?, call.double(3)?];
    if lat1.abs().max(lat2.abs()) > 90.0 || lon1.abs().max(lon2.abs()) > 180.0 {
        return fail("a latitude must be from -90 to 90, and a longitude from -180 to 180");
    }
    let units = [(["km", "kilometer", "kilometers"], 6371.0), (["mi", "mile", "miles"], 3959.0)];
    let unit = call.text(4).unwrap_or("km");
    let is_named = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(unit));
    let Some((_, radius)) = units.iter().find(|(names, _)| is_named(names)) else {
        return fail("the unit must be KM or MILES");
    };
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let across = haversine(lon2 - lon1) * lat1.to_radians().cos() * lat2.to_radians().cos();
    let half_chord = (haversine(lat2 - lat1) + across).sqrt().clamp(0.0, 1.0);
    Ok(Value::Double(2.0 * half_chord.asin() * radius))
}
