//! The link, from a row's margins to its predictions.

use boskage_model::{Family, Link, Model};

use super::Function::{Abs, Exp, Ln};
use super::Relation::{AtMost, Below, Equal};
use super::{Definitions, Expression, margin_name};

/// PostgreSQL fails where a power would overflow or underflow, so exponents are kept within these.
const EXPONENTS: [f64; 2] = [-700.0, 709.0];

/// What `Booster::predict` gives, and the definitions that it uses beside the margins.
pub(crate) fn predictions(model: &Model) -> (Definitions, Vec<Expression>) {
    let margins =
        Vec::from_iter((0..model.outputs()).map(|output| Expression::Name(margin_name(output))));
    let each = |formula: fn(&Expression) -> Expression| Vec::from_iter(margins.iter().map(formula));
    let mut named = Definitions::new('p');
    let predictions = match model.link {
        Link::Identity => margins,
        Link::Sigmoid => each(sigmoid),
        Link::Exp => each(exp),
        Link::ExpMinusOne => each(|margin| exp(margin) - 1.0),
        Link::Softplus => each(softplus),
        Link::Step => each(|margin| margin.is(AtMost, 0.0).choose(0.0, 1.0)),
        Link::SignedSquare => each(|margin| margin * margin.call(Abs)),
        Link::Softmax => {
            let largest = named.add(Expression::Max(margins.clone()));
            shares(&mut named, margins.iter().map(|margin| exp(&(margin - &largest))))
        }
        Link::SigmoidShare => shares(&mut named, margins.iter().map(sigmoid)),
        Link::BestClass => {
            let largest = named.add(Expression::Max(margins.clone()));
            let case = |(class, margin): (usize, &Expression)| {
                (margin.is(Equal, &largest), model.class_number(class).into())
            };
            vec![Expression::Cases(
                margins.iter().enumerate().map(case).collect(),
                Box::new(f64::NAN.into()),
            )]
        }
        Link::Sorted => sorted(&mut named, &margins),
        Link::Stacked => {
            let mut steps = vec![margins[0].clone()];
            steps.extend(
                margins[1..].iter().map(|margin| named.add(softplus(margin) + Link::MIN_GAP)),
            );
            (1..=steps.len()).map(|count| Expression::Sum(steps[..count].to_vec())).collect()
        }
        Link::Mean(Family::Normal | Family::StudentT) => vec![margins[0].clone()],
        Link::Mean(Family::NegativeBinomial) => vec![exp(&margins[0])],
        Link::Mean(Family::LogNormal) => {
            vec![exp(&named.add(&margins[0] + exp(&(&margins[1] * 2.0)) * 0.5))]
        }
    };
    (named, predictions)
}

fn exp(x: &Expression) -> Expression {
    let [lowest, highest] = EXPONENTS.map(Expression::from);
    let cases = vec![(x.is(Below, &lowest), lowest), (highest.is(Below, x), highest)];
    Expression::Cases(cases, x.clone().into()).call(Exp)
}

fn sigmoid(x: &Expression) -> Expression {
    Expression::from(1.0) / (exp(&(x * -1.0)) + 1.0)
}

fn softplus(x: &Expression) -> Expression {
    x.is(Below, 0.0).choose(0.0, x) + (exp(&(x.call(Abs) * -1.0)) + 1.0).call(Ln)
}

fn shares(named: &mut Definitions, terms: impl Iterator<Item = Expression>) -> Vec<Expression> {
    let terms = Vec::from_iter(terms.map(|term| named.add(term)));
    let total = named.add(Expression::Sum(terms.clone()));
    terms.iter().map(|term| term / &total).collect()
}

/// A margin's place is the number of others that come before it.
fn sorted(named: &mut Definitions, margins: &[Expression]) -> Vec<Expression> {
    let place_of = |(index, margin): (usize, &Expression)| {
        let comes_before = |(at, other): (usize, &Expression)| {
            other.is(if at < index { AtMost } else { Below }, margin).choose(1.0, 0.0)
        };
        named.add(Expression::Sum(margins.iter().enumerate().map(comes_before).collect()))
    };
    let places = Vec::from_iter(margins.iter().enumerate().map(place_of));
    let at_place = |wanted: usize| {
        let cases = places
            .iter()
            .zip(margins)
            .map(|(place, margin)| (place.is(Equal, wanted as f64), margin.clone()));
        Expression::Cases(cases.collect(), Box::new(f64::NAN.into()))
    };
    (0..margins.len()).map(at_place).collect()
}
