//! The word type whose arithmetic is recorded instead of done. Constants fold on the way.

use crate::Tracer;
use crate::ir::{Expression, Operand, Operator, Statement, Value};
use adit_shared::{Lanes, Limb, Word};
use std::ops::{Add, BitAnd, BitXor, Div, Mul, Rem, Shr, Sub};

/// A word that a GPU thread will compute. Arithmetic wraps.
#[derive(Clone, Copy, Debug)]
pub struct Traced<'t>(pub(crate) Repr<'t>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Repr<'t> {
    Lit(u32),
    Node(&'t Tracer, Value),
}

impl Traced<'_> {
    /// 1 if `self` is below `other`, else 0.
    pub fn below(self, other: Self) -> Self {
        self.binary(Operator::Below, other)
    }

    /// 1 if `self` is 0, else 0.
    pub fn is_zero(self) -> Self {
        self.below(Self::lit(1))
    }

    pub(crate) fn operand(self) -> Operand {
        match self.0 {
            Repr::Lit(value) => Operand::Lit(value),
            Repr::Node(_, value) => Operand::Value(value),
        }
    }

    fn binary(self, operator: Operator, other: Self) -> Self {
        use {Operator::*, Repr::*};
        match (self.0, operator, other.0) {
            (Lit(left), _, Lit(right)) => Self::lit(operator.apply(left, right)),
            (_, Add | Subtract | Xor, Lit(0)) | (_, Multiply, Lit(1)) => self,
            (Lit(0), Add | Xor, _) => other,
            (Node(tracer, _), ..) | (.., Node(tracer, _)) => {
                tracer.emit(Expression::Binary(operator, self.operand(), other.operand()))
            }
        }
    }

    fn by_constant(
        self,
        constant: u32,
        fold: fn(u32, u32) -> u32,
        expression: fn(Value, u32) -> Expression,
    ) -> Self {
        match self.0 {
            Repr::Lit(value) => Self::lit(fold(value, constant)),
            Repr::Node(tracer, value) => tracer.emit(expression(value, constant)),
        }
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident => $operator:ident),*) => {$(
        impl $trait for Traced<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(Operator::$operator, other)
            }
        }
    )*};
}

operators!(Add::add => Add, Sub::sub => Subtract, BitAnd::bitand => And, BitXor::bitxor => Xor);

impl Mul<u32> for Traced<'_> {
    type Output = Self;

    fn mul(self, factor: u32) -> Self {
        self.binary(Operator::Multiply, Self::lit(factor))
    }
}

impl Div<u32> for Traced<'_> {
    type Output = Self;

    fn div(self, divisor: u32) -> Self {
        assert_ne!(divisor, 0, "a kernel divides by zero");
        if divisor.is_power_of_two() {
            self.shr(divisor.trailing_zeros() as usize)
        } else {
            self.by_constant(divisor, u32::div, Expression::Divide)
        }
    }
}

impl Rem<u32> for Traced<'_> {
    type Output = Self;

    fn rem(self, divisor: u32) -> Self {
        if divisor.is_power_of_two() {
            self & Self::lit(divisor - 1)
        } else {
            self - self / divisor * divisor
        }
    }
}

impl Shr<usize> for Traced<'_> {
    type Output = Self;

    /// Takes `bits` modulo 32, as `Wrapping<u32>` does.
    fn shr(self, bits: usize) -> Self {
        match bits.rem_euclid(32) {
            0 => self,
            bits => self.by_constant(bits as u32, u32::shr, Expression::ShiftRight),
        }
    }
}

impl Lanes for Traced<'_> {
    fn rotl(self, bits: u32) -> Self {
        assert!((1..32).contains(&bits), "a kernel rotates by {bits} bits");
        self.by_constant(bits, u32::rotate_left, Expression::RotateLeft)
    }
}

impl Word for Traced<'_> {
    fn lit(value: u32) -> Self {
        Self(Repr::Lit(value))
    }

    fn choose(self, ones: Self, zeros: Self) -> Self {
        use Repr::*;
        match (self.0, ones.0, zeros.0) {
            (Lit(mask), Lit(ones), Lit(zeros)) => Self::lit(mask & ones | !mask & zeros),
            (Node(tracer, _), ..) | (_, Node(tracer, _), _) | (.., Node(tracer, _)) => {
                let [mask, ones, zeros] = [self, ones, zeros].map(Self::operand);
                tracer.emit(Expression::Choose { mask, ones, zeros })
            }
        }
    }
}

impl Limb for Traced<'_> {
    fn mul_add(self, factor: Self, a: Self, b: Self) -> (Self, Self) {
        let words = [self, factor, a, b];
        let tracer = words.iter().find_map(|word| match word.0 {
            Repr::Node(tracer, _) if tracer.style.wide => Some(tracer),
            _ => None,
        });
        let Some(tracer) = tracer else { return self.narrow_mul_add(factor, a, b) };
        let (operands, low, high) =
            (words.map(Self::operand), tracer.fresh_value(), tracer.fresh_value());
        tracer.push(Statement::MulAdd { operands, low, high }, &operands);
        (Self(Repr::Node(tracer, low)), Self(Repr::Node(tracer, high)))
    }

    fn if_below(self, other: Self) -> Self {
        Self::lit(0) - self.below(other)
    }
}

impl Traced<'_> {
    /// The multiply-add as long multiplication in 16-bit digits, none of whose steps overflows.
    fn narrow_mul_add(self, factor: Self, a: Self, b: Self) -> (Self, Self) {
        let halves = |word: Self| (word & Self::lit(0xffff), word >> 16);
        let times = |left: Self, right| left.binary(Operator::Multiply, right);
        let [(x0, x1), (y0, y1), (a0, a1), (b0, b1)] = [self, factor, a, b].map(halves);
        let (_, carry) = halves(times(x0, y0) + a0 + b0);
        let (middle, first_top) = halves(times(x1, y0) + a1 + carry);
        let (_, second_top) = halves(times(x0, y1) + b1 + middle);
        (times(self, factor) + a + b, times(x1, y1) + first_top + second_top)
    }
}
