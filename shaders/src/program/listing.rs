//! A program as text, for whoever has to find out why it fails.

use super::Program;
use super::steps::{Extra, Operation, Step};
use std::fmt::{self, Display, Formatter};

/// One line for each step. The checksum that follows each step is left out.
impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let from = if self.swaps_inputs {
            "its neighbour's inputs, through workgroup memory or, in the split form, by shuffles"
        } else {
            "its inputs"
        };
        writeln!(f, "  each thread loads {from}")?;
        list(f, &self.steps, 1)?;
        let how = if self.stores_in_branches { ", in one of two branches" } else { "" };
        write!(f, "  it stores its registers{how}")
    }
}

fn list(f: &mut Formatter<'_>, steps: &[Step], depth: usize) -> fmt::Result {
    let indent = "  ".repeat(depth);
    for Step { to, from, operation } in steps {
        let [a, b, c] = from.map(|register| format!("r{register}"));
        let value = match operation {
            Operation::Lit(word) => word.to_string(),
            Operation::Add => format!("{a} + {b}"),
            Operation::Xor => format!("{a} ^ {b}"),
            Operation::And => format!("{a} & {b}"),
            Operation::Choose => {
                format!("the bits of {b} where {a} has ones, and else those of {c}")
            }
            Operation::SwapBytes => format!("{a} with its bytes swapped"),
            Operation::Subtract => format!("{a} - {b}"),
            Operation::IfBelow => format!("all ones if {a} < {b}"),
            Operation::CountOnes => format!("a count of the ones in {a}, {b} and {c}"),
            Operation::MulAdd => format!("both words of {a} * {b} + {c} + the checksum"),
            Operation::Shr(bits) => format!("{a} >> {bits}"),
            Operation::Rotl(bits) => format!("{a} rotated left by {bits}"),
            Operation::Extra(Extra::Below) => format!("1 if {a} < {b}"),
            Operation::Extra(Extra::Multiply(factor)) => format!("{a} * {factor}"),
            Operation::Extra(Extra::Divide(divisor)) => format!("{a} / {divisor}"),
            Operation::Extra(Extra::Remainder(divisor)) => format!("{a} % {divisor}"),
            Operation::Extra(Extra::UnevenLoop) => format!("{a} + {b}, in a loop of {b} % 4 steps"),
            Operation::Extra(Extra::BrokenLoop) => {
                format!("{a} + {b} + {b} / 2 + ..., in a loop with a break")
            }
            Operation::Rounds(count, body) => {
                writeln!(f, "{indent}for i in 0..{count}:\n{indent}  r{to} = r{to} + table[i]")?;
                list(f, body, depth + 1)?;
                continue;
            }
        };
        writeln!(f, "{indent}r{to} = {value}")?;
    }
    Ok(())
}
