//! The derived features that plain arithmetic can compute: parts of dates, and operators on two columns.

use boskage_data::Zone;
use boskage_model::{CalendarPart, DerivedFeature, InputColumn, Model, Operator};
use boskage_runtime::Result;

use super::Function::{Defined, Floor};
use super::Relation::{AtMost, Below, Equal};
use super::{Definitions, Expression, feature_name};

/// The start of the year 2100. A zone keeps the offset that it has then.
const LAST_ZONE_CHANGE: i64 = 4_102_444_800;

/// Defines each derived feature that the trees in use read, from the input columns.
pub(crate) fn derived_features(model: &Model) -> Result<Definitions> {
    let mut definitions = Definitions::new('d');
    let input = |column: &InputColumn| Expression::Name(feature_name(column.0));
    for feature in model.features_in_use() {
        let value = match model.derived_feature(feature) {
            None => continue,
            Some(DerivedFeature::Arithmetic(operator, [left, right])) => {
                arithmetic(*operator, &input(left), &input(right))
            }
            Some(DerivedFeature::Calendar(part, column, zone)) => {
                calendar(&mut definitions, *part, &input(column), zone.as_ref())
            }
            Some(other) => return Err(model.cannot_compute(other)),
        };
        definitions.list.push((feature_name(feature), value));
    }
    Ok(definitions)
}

fn arithmetic(operator: Operator, left: &Expression, right: &Expression) -> Expression {
    let value = match operator {
        // Databases differ on a division by 0.
        Operator::Divide => right.is(Equal, 0.0).choose(left * f64::INFINITY, left / right),
        _ => Expression::Operation(left.clone().into(), operator.symbol(), right.clone().into()),
    };
    value.call(Defined)
}

fn calendar(
    named: &mut Definitions,
    part: CalendarPart,
    seconds: &Expression,
    zone: Option<&Zone>,
) -> Expression {
    let (first, last) =
        (*CalendarPart::SECONDS.start() as f64, *CalendarPart::SECONDS.end() as f64);
    let cases = vec![
        (seconds.is(Below, first), f64::NAN.into()),
        (seconds.is(Below, last + 1.0), seconds.call(Floor)),
    ];
    let mut clock = named.add(Expression::Cases(cases, Expression::from(f64::NAN).into()));
    if let Some(zone) = zone {
        clock = named.add(&clock + offset_at(&clock, &zone.offsets_until(LAST_ZONE_CHANGE)));
    }
    let day = quotient(&clock, 86_400.0);
    match part {
        CalendarPart::Minute => remainder(&quotient(&clock, 60.0), 60.0),
        CalendarPart::Hour => remainder(&quotient(&clock, 3600.0), 24.0),
        // 1970 began on a Thursday.
        CalendarPart::Weekday => remainder(&(day + 3.0), 7.0) + 1.0,
        _ => part_of_date(named, part, day),
    }
}

/// A binary search of the `offsets`, each of which holds from its time on.
fn offset_at(instant: &Expression, offsets: &[(i64, i32)]) -> Expression {
    if let [(_, only)] = offsets {
        return f64::from(*only).into();
    }
    let (earlier, later) = offsets.split_at(offsets.len() / 2);
    instant
        .is(Below, later[0].0 as f64)
        .choose(offset_at(instant, earlier), offset_at(instant, later))
}

/// The calendar repeats after a cycle of 400 years. Here a year begins in March, so that any leap day is its last.
fn part_of_date(named: &mut Definitions, part: CalendarPart, day: Expression) -> Expression {
    const CYCLE_DAYS: f64 = 146_097.0;
    const DAYS_FROM_MARCH_2000: f64 = -11_017.0;
    const DAYS_FROM_MARCH_TO_JANUARY: f64 = 306.0;
    let leap_years_until =
        |year: &Expression| quotient(year, 4.0) - quotient(year, 100.0) + quotient(year, 400.0);

    let in_cycle = named.add(remainder(&(day + DAYS_FROM_MARCH_2000), CYCLE_DAYS));
    let leap_days = quotient(&in_cycle, 1460.0) - quotient(&in_cycle, 36_524.0)
        + quotient(&in_cycle, CYCLE_DAYS - 1.0);
    let year = named.add(quotient(&(&in_cycle - leap_days), 365.0));
    let in_year = named.add(in_cycle - &year * 365.0 - leap_years_until(&year));
    // From March on, every five months have 153 days.
    let month = quotient(&(&in_year * 5.0 + 2.0), 153.0);
    match part {
        CalendarPart::Month => remainder(&(month + 2.0), 12.0) + 1.0,
        CalendarPart::DayOfMonth => &in_year - quotient(&(month * 153.0 + 2.0), 5.0) + 1.0,
        _ => {
            let leap_day = leap_years_until(&year) - leap_years_until(&(&year - 1.0));
            let from_january = &in_year - (DAYS_FROM_MARCH_TO_JANUARY - 1.0);
            in_year
                .is(AtMost, DAYS_FROM_MARCH_TO_JANUARY - 1.0)
                .choose(&in_year + 60.0 + leap_day, from_january)
        }
    }
}

fn quotient(value: &Expression, divisor: f64) -> Expression {
    (value / divisor).call(Floor)
}

fn remainder(value: &Expression, divisor: f64) -> Expression {
    value - quotient(value, divisor) * divisor
}
