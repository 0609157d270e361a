//! The steps of a random program, and what they do on any word type.

use adit_shared::{Flow, Limb};

pub const REGISTERS: usize = 4;

pub(super) static TABLE: [u32; 6] = [3, 0, u32::MAX, 0x8000_0000, 0x1234_5678, 7];

/// An operation that is not part of [`Limb`]. Each machine that has it brings its own.
#[derive(Clone, Copy, Debug)]
pub enum Extra {
    Below,
    Multiply(u32),
    Divide(u32),
    Remainder(u32),
    /// Adds the second operand to the first, as many times as the low two bits of the second say.
    UnevenLoop,
    /// Adds the second operand to the first and halves the second, until that is 0 or for nine steps.
    BrokenLoop,
}

#[derive(Clone, Debug)]
pub enum Operation {
    Lit(u32),
    Add,
    Xor,
    And,
    Choose,
    SwapBytes,
    Subtract,
    IfBelow,
    CountOnes,
    /// Both words of a multiply-add, folded into one.
    MulAdd,
    Shr(usize),
    Rotl(u32),
    Extra(Extra),
    /// Runs the steps this many times, with an entry of a table added each time.
    Rounds(u32, Vec<Step>),
}

/// `registers[to] = operation(registers[from]...)`
#[derive(Clone, Debug)]
pub struct Step {
    pub to: usize,
    pub from: [usize; 3],
    pub operation: Operation,
}

/// The registers, and a checksum of every value on the way, so that no wrong one is overwritten.
pub type Machine<W> = ([W; REGISTERS], W);

pub fn run<W: Limb>(
    flow: impl Flow<W>,
    steps: &[Step],
    machine: Machine<W>,
    extra: &dyn Fn(Extra, W, W) -> W,
) -> Machine<W> {
    steps.iter().fold(machine, |(mut registers, checksum), step| {
        let [a, b, c] = step.from.map(|register| registers[register]);
        let value = match step.operation {
            Operation::Lit(value) => W::lit(value),
            Operation::Add => a + b,
            Operation::Xor => a ^ b,
            Operation::And => a & b,
            Operation::Choose => a.choose(b, c),
            Operation::SwapBytes => a.swap_bytes(),
            Operation::Subtract => a - b,
            Operation::IfBelow => a.if_below(b),
            Operation::CountOnes => W::count_ones(&[a, b, c, a, b, c, a, b]),
            Operation::MulAdd => {
                let (low, high) = a.mul_add(b, c, checksum);
                low ^ high.rotl(1)
            }
            Operation::Shr(bits) => a >> bits,
            Operation::Rotl(bits) => a.rotl(bits),
            Operation::Extra(operation) => extra(operation, a, b),
            Operation::Rounds(count, ref body) => {
                return flow.rounds(
                    count,
                    (registers, checksum),
                    |round, (mut registers, checksum)| {
                        registers[step.to] = registers[step.to] + flow.lookup(&TABLE, round);
                        run(flow, body, (registers, checksum), extra)
                    },
                );
            }
        };
        let checksum = checksum.rotl(5) + value;
        // Left alone, most programs would soon have nothing but zeros in their registers.
        registers[step.to] = value;
        registers[step.from[2]] = registers[step.from[2]] ^ checksum;
        (registers, checksum)
    })
}

/// What the program makes of `inputs` in plain integers.
pub fn expected(steps: &[Step], inputs: [u32; REGISTERS]) -> [u32; REGISTERS] {
    use std::num::Wrapping;
    let extra = |operation, a: Wrapping<u32>, b: Wrapping<u32>| match operation {
        Extra::BrokenLoop => a + (0..9).map(|bits| b >> bits).sum::<Wrapping<u32>>(),
        Extra::Below => Wrapping(u32::from(a < b)),
        Extra::Multiply(factor) => a * Wrapping(factor),
        Extra::Divide(divisor) => a / Wrapping(divisor),
        Extra::Remainder(divisor) => a % Wrapping(divisor),
        Extra::UnevenLoop => a + b * Wrapping(b.0 % 4),
    };
    let (registers, checksum) =
        run(adit_shared::Direct, steps, (inputs.map(Wrapping), Wrapping(0)), &extra);
    registers.map(|register| (register + checksum).0)
}
