//! Small systems of linear inequalities over the integers, by Fourier and Motzkin's elimination.

use rustc_hash::FxHashMap;

/// Past this many inequalities it gives up.
const MAX_INEQUALITIES: usize = 600;
const MAX_MAGNITUDE: i128 = 1 << 100;

/// A constant plus multiples of unknowns. As an inequality it is at least zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Form {
    /// By unknown, with zeros for those that it lacks at the end.
    pub factors: Vec<i128>,
    pub constant: i128,
}

#[derive(Debug, PartialEq)]
pub enum Result {
    Solved(Vec<i128>),
    Refuted,
    Open,
}

fn greatest_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { greatest_divisor(b, a % b) }
}

impl Form {
    pub fn constant(constant: i128) -> Self {
        Self { factors: Vec::new(), constant }
    }

    pub fn unknown(index: usize) -> Self {
        Self { factors: (0..=index).map(|other| (other == index).into()).collect(), constant: 0 }
    }

    pub fn factor(&self, index: usize) -> i128 {
        self.factors.get(index).copied().unwrap_or(0)
    }

    /// `own` times this one plus `times` the other, unless that gets very large.
    pub fn plus(&self, own: i128, other: &Self, times: i128) -> Option<Self> {
        let sum = |a: i128, b: i128| {
            a.checked_mul(own)?.checked_add(b.checked_mul(times)?).filter(|sum| sum.abs() < MAX_MAGNITUDE)
        };
        let factors =
            (0..self.factors.len().max(other.factors.len())).map(|index| sum(self.factor(index), other.factor(index)));
        Some(Self { factors: factors.collect::<Option<_>>()?, constant: sum(self.constant, other.constant)? })
    }

    pub fn value(&self, values: &[i128]) -> Option<i128> {
        self.factors
            .iter()
            .zip(values)
            .try_fold(self.constant, |sum, (factor, value)| sum.checked_add(factor.checked_mul(*value)?))
    }

    /// The same inequality for integers, with factors that have no common divisor.
    fn tightened(mut self) -> Self {
        while self.factors.last() == Some(&0) {
            self.factors.pop();
        }
        let divisor = self.factors.iter().fold(0, |divisor, &factor| greatest_divisor(divisor, factor)).max(1);
        self.factors.iter_mut().for_each(|factor| *factor /= divisor);
        self.constant = self.constant.div_euclid(divisor);
        self
    }
}

/// Looks for a solution that is near to `example`.
pub fn solve(inequalities: &[Form], example: &[i128]) -> Result {
    let (mut system, mut stages) = (inequalities.to_vec(), Vec::new());
    loop {
        let mut tightest: FxHashMap<Vec<i128>, i128> = FxHashMap::default();
        for Form { factors, constant } in system.into_iter().map(Form::tightened) {
            tightest.entry(factors).and_modify(|least| *least = constant.min(*least)).or_insert(constant);
        }
        if tightest.remove(&[][..]).is_some_and(|constant| constant < 0) {
            return Result::Refuted;
        }
        system = tightest.into_iter().map(|(factors, constant)| Form { factors, constant }).collect();
        let sides =
            |index: usize| [1, -1].map(|sign| system.iter().filter(|form| form.factor(index).signum() == sign).count());
        let growths = (0..example.len()).map(|index| (sides(index), index)).filter(|(sides, _)| *sides != [0, 0]);
        let Some(([below, above], index)) =
            growths.min_by_key(|&([below, above], _)| (below * above) as isize - (below + above) as isize)
        else {
            break;
        };
        if system.len() + below * above > MAX_INEQUALITIES {
            return Result::Open;
        }
        let (bounding, mut rest): (Vec<_>, Vec<_>) = system.into_iter().partition(|form| form.factor(index) != 0);
        for lower in bounding.iter().filter(|form| form.factor(index) > 0) {
            let uppers = bounding.iter().filter(|form| form.factor(index) < 0);
            rest.extend(uppers.filter_map(|upper| lower.plus(-upper.factor(index), upper, lower.factor(index))));
        }
        stages.push((index, bounding));
        system = rest;
    }
    let mut values = example.to_vec();
    for (index, bounding) in stages.into_iter().rev() {
        let (mut lowest, mut highest) = (i128::MIN, i128::MAX);
        values[index] = 0;
        for form in bounding {
            match (form.factor(index), form.value(&values)) {
                (_, None) => return Result::Open,
                (factor @ 1.., Some(rest)) => lowest = lowest.max(-rest.div_euclid(factor)),
                (factor, Some(rest)) => highest = highest.min(rest.div_euclid(-factor)),
            }
        }
        if lowest > highest {
            return Result::Open;
        }
        values[index] = example[index].clamp(lowest, highest);
    }
    Result::Solved(values)
}
