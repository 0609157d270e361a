//! Narrows a mismatch down to the smallest input that shows it and the first stage that differs.

use crate::scalar::Scalar;
use crate::stage::Stage;
use adit_common::fault::Fault;
use adit_engine::scan::check::{self, Mismatch};
use adit_engine::scan::{Findings, Headers, Reference, Scan, Scanner};
use adit_protocol::pow::Header;
use serde_json::{Value, json};
use std::fmt;

/// A failing scan that shows just one hash, with what the device made of it.
pub struct Diagnosis {
    scalar: Scalar,
    pub scan: Scan,
    expected: Findings,
    actual: Findings,
    mismatch: Mismatch,
}

/// Runs `cases` until one fails, and diagnoses that one.
pub fn first(
    scalar: Scalar,
    scanner: &mut dyn Scanner,
    cases: &[Scan],
) -> Result<Option<Diagnosis>, Fault> {
    for scan in cases {
        if let Some(mut diagnosis) = Diagnosis::of(scalar, scanner, scan)? {
            diagnosis.narrow(scanner)?;
            return Ok(Some(diagnosis));
        }
    }
    Ok(None)
}

impl Diagnosis {
    fn of(scalar: Scalar, scanner: &mut dyn Scanner, scan: &Scan) -> Result<Option<Self>, Fault> {
        let found = scanner.run(scan)?;
        let Err(mismatch) = check::shown(&scalar, scan, &found) else { return Ok(None) };
        let offset = mismatch.offset;
        let actual = Findings {
            candidates: found.candidates.contains(&offset).then_some(0).into_iter().collect(),
            outputs: found
                .outputs
                .into_iter()
                .skip((offset - scan.show.start) as usize)
                .take(1)
                .collect(),
        };
        let scan = Scan { show: offset..offset + 1, ..scan.clone() };
        Ok(Some(Self {
            scalar,
            expected: scalar.scan(&scan.part(scan.show.clone())),
            scan,
            actual,
            mismatch,
        }))
    }

    /// Takes `scan` as the failing input if it fails too, and tells whether it did.
    fn try_instead(&mut self, scanner: &mut dyn Scanner, scan: Scan) -> Result<bool, Fault> {
        Ok(Self::of(self.scalar, scanner, &scan)?.map(|smaller| *self = smaller).is_some())
    }

    /// The failing scan, with another first header.
    fn starting_at(&self, first: Header) -> Scan {
        Scan {
            headers: Headers::Consecutive { first, count: self.scan.count() },
            ..self.scan.clone()
        }
    }

    fn narrow(&mut self, scanner: &mut dyn Scanner) -> Result<(), Fault> {
        // Fewer hashes: drop ever smaller runs from before the failing one, and from after it.
        let mut step = self.scan.count().next_power_of_two();
        while step > 0 {
            let (count, offset) = (self.scan.count(), self.scan.show.start);
            if offset > 0 {
                self.try_instead(scanner, self.scan.part(step.min(offset)..count))?;
            }
            let (count, end) = (self.scan.count(), self.scan.show.end);
            if end < count {
                self.try_instead(scanner, self.scan.part(0..count.saturating_sub(step).max(end)))?;
            }
            step /= 2;
        }
        // A simpler header: all zeros, or else as many zero words as possible.
        if !self.try_instead(scanner, self.starting_at(Header([0; 80])))? {
            for word in 0..20 {
                let mut first = self.scan.headers.get(0);
                first.0[4 * word..][..4].fill(0);
                self.try_instead(scanner, self.starting_at(first))?;
            }
        }
        for stage in Stage::ALL {
            if self
                .try_instead(scanner, Scan { stop_after: stage.number(), ..self.scan.clone() })?
            {
                break;
            }
        }
        Ok(())
    }

    /// Whether the digest is right, and only the flag that says whether it meets the threshold is wrong.
    pub fn is_in_flag(&self) -> bool {
        self.expected.outputs == self.actual.outputs
    }

    pub fn json(&self) -> Value {
        let side = |findings: &Findings| {
            json!({
                "output": findings.outputs.first().map(ToString::to_string),
                "meets_threshold": !findings.candidates.is_empty(),
            })
        };
        json!({
            "stage": Stage::of(&self.scan),
            "first_header": self.scan.headers.get(0),
            "nfactor": self.scalar.0,
            "count": self.scan.count(),
            "failing_offset": self.scan.show.start,
            "threshold": self.scan.threshold,
            "expected": side(&self.expected),
            "actual": side(&self.actual),
        })
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (until, count, show) = (Stage::of(&self.scan), self.scan.count(), &self.scan.show);
        writeln!(f, "the first stage that differs is {until}.")?;
        writeln!(f, "The smallest failing input is hash {} of a launch of {count}:", show.end)?;
        match (&self.expected.outputs[..], &self.actual.outputs[..]) {
            ([expected], [actual]) if expected != actual => {
                let header = self.scan.headers.get(show.start);
                write!(f, "  header   {header}\n  expected {expected}\n  actual   {actual}")
            }
            _ => self.mismatch.fmt(f),
        }
    }
}
