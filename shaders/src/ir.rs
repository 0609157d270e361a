//! The record of a traced kernel.
//!
//! There is one type, the unsigned 32-bit word, and every operation is defined for all inputs, so
//! the writers cannot disagree about an edge. A [`Value`] is set once and is used only later in the
//! same block or in blocks inside it. What has to outlive a loop step goes through a [`Variable`].

use serde::{Deserialize, Deserializer, Serialize};

/// Behind this alias, serde does not try to borrow the text from its input.
type Name = &'static str;

/// A kernel, ready to be written in any of the output languages.
///
/// It is serialized only to reach another process of the same build, and that form may change.
/// Deserializing leaks the kernel's names and tables, which are small.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    #[serde(deserialize_with = "leak_name")]
    pub(crate) name: Name,
    pub(crate) worksize: u32,
    /// The names of the words that each launch passes.
    #[serde(deserialize_with = "leak_names")]
    pub(crate) arguments: Vec<Name>,
    pub(crate) arrays: Vec<ArrayDeclaration>,
    #[serde(deserialize_with = "leak_tables")]
    pub(crate) tables: Vec<&'static [u32]>,
    /// Whether naga's languages read a table by comparisons, and not by indexing a private array.
    pub(crate) searches_tables: bool,
    pub(crate) variables: usize,
    pub(crate) body: Vec<Statement>,
}

impl Kernel {
    /// The name of its entry point.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// How many threads each of its workgroups has.
    pub fn worksize(&self) -> u32 {
        self.worksize
    }

    /// How many words a launch passes, after the buffers.
    pub fn argument_count(&self) -> usize {
        self.arguments.len()
    }

    /// How many buffers a launch passes.
    pub fn buffer_count(&self) -> usize {
        self.buffer_names().count()
    }
}

/// What adit's manifests say of a kernel.
#[doc(hidden)]
impl Kernel {
    pub fn buffer_names(&self) -> impl Iterator<Item = &'static str> {
        self.arrays.iter().filter(|array| array.space == Space::Buffer).map(|array| array.name)
    }

    /// Each name ends with its position, as it does in the written kernel.
    pub fn argument_names(&self) -> impl Iterator<Item = String> {
        self.arguments.iter().enumerate().map(|(i, name)| format!("{name}_{i}"))
    }

    pub fn workgroup_bytes(&self) -> u32 {
        let bytes = |array: &ArrayDeclaration| match array.space {
            Space::Buffer => 0,
            Space::Workgroup { length } => 4 * array.element.words() * length,
        };
        self.arrays.iter().map(bytes).sum()
    }

    pub fn uses_int64(&self) -> bool {
        has(&self.body, |statement| matches!(statement, Statement::MulAdd { .. }))
    }

    pub fn uses_shuffle(&self) -> bool {
        has(&self.body, |statement| {
            matches!(
                statement,
                Statement::Let(_, Expression::Shuffle(..) | Expression::ShuffleXor(..))
            )
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ArrayDeclaration {
    #[serde(deserialize_with = "leak_name")]
    pub name: Name,
    pub space: Space,
    pub element: Element,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Space {
    /// Device memory that the host passes. Buffers are numbered in the order of their declaration.
    Buffer,
    /// Memory that a workgroup shares. It starts undefined.
    Workgroup { length: u32 },
}

/// What one access to an array moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Element {
    Word,
    Quad,
    /// A word that threads may change at the same time.
    Atomic,
}

impl Element {
    pub fn words(self) -> u32 {
        match self {
            Self::Word | Self::Atomic => 1,
            Self::Quad => 4,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Value(pub usize);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Variable(pub usize);

/// Element `index + offset` of one of [`Kernel::arrays`]. The sum does not wrap.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Place {
    pub array: usize,
    pub index: Operand,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Operand {
    Lit(u32),
    Value(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    And,
    Xor,
    /// 1 if the left word is below the right one, else 0.
    Below,
}

impl Operator {
    pub fn apply(self, left: u32, right: u32) -> u32 {
        match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::And => left & right,
            Self::Xor => left ^ right,
            Self::Below => u32::from(left < right),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Expression {
    /// A position in [`Kernel::arguments`].
    Argument(usize),
    /// This thread's number in its workgroup.
    Thread,
    /// This workgroup's number in the launch.
    Group,
    Read(Variable),
    Binary(Operator, Operand, Operand),
    /// By 1 to 31 bits.
    RotateLeft(Value, u32),
    /// By 1 to 31 bits.
    ShiftRight(Value, u32),
    /// By a constant that is not 0.
    Divide(Value, u32),
    Choose {
        mask: Operand,
        ones: Operand,
        zeros: Operand,
    },
    /// `if_set`, unless `condition` is 0.
    Select {
        condition: Operand,
        if_set: Operand,
        otherwise: Operand,
    },
    /// An entry of one of [`Kernel::tables`].
    Lookup {
        table: usize,
        index: Value,
    },
    /// The first word as it is in another of the four threads of this one's cluster. The second word is that
    /// thread's place there, from 0 to 3.
    Shuffle(Operand, Operand),
    /// The same, for the thread whose place is this one's XORed with 1, 2 or 3. Only these two expressions
    /// need a device with subgroups.
    ShuffleXor(Operand, u32),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Update {
    Add,
    Exchange,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Statement {
    Let(Value, Expression),
    Assign(Variable, Operand),
    /// There is one value for each word of the array's element, here and in `Store`.
    Load(Place, Vec<Value>),
    Store(Place, Vec<Operand>),
    /// Changes an atomic word in one step, and returns what it was before.
    Atomic {
        update: Update,
        place: Place,
        operand: Operand,
        before: Value,
    },
    /// `a × b + c + d` as two words. It alone needs a device with 64-bit integers.
    MulAdd {
        operands: [Operand; 4],
        low: Value,
        high: Value,
    },
    /// Runs `body` with `counter` at each of `from..to`.
    Loop {
        counter: Value,
        from: Operand,
        to: Operand,
        body: Vec<Statement>,
    },
    /// Leaves the loop in whose body it stands if this is 0.
    BreakUnless(Operand),
    /// Runs `body` unless `condition` is 0.
    When {
        condition: Operand,
        body: Vec<Statement>,
    },
    /// Waits for the whole workgroup, and makes its writes to workgroup memory visible.
    Barrier,
    /// Reads a word of workgroup memory between two barriers, so that all threads get the same value.
    UniformLoad(Place, Value),
}

/// Whether any statement of `block`, or of a block inside it, `is_wanted`.
fn has(block: &[Statement], is_wanted: fn(&Statement) -> bool) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Loop { body, .. } | Statement::When { body, .. } => has(body, is_wanted),
        other => is_wanted(other),
    })
}

fn leak_name<'d, D: Deserializer<'d>>(from: D) -> Result<Name, D::Error> {
    Ok(String::deserialize(from)?.leak())
}

fn leak_names<'d, D: Deserializer<'d>>(from: D) -> Result<Vec<Name>, D::Error> {
    Ok(Vec::<String>::deserialize(from)?.into_iter().map(|name| &*name.leak()).collect())
}

fn leak_tables<'d, D: Deserializer<'d>>(from: D) -> Result<Vec<&'static [u32]>, D::Error> {
    Ok(Vec::<Vec<u32>>::deserialize(from)?.into_iter().map(|table| &*table.leak()).collect())
}
