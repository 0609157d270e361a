//! Writes a kernel as naga IR, from which naga writes every language but OpenCL C.
//!
//! Buffers are the bindings of group 0, in order. Arguments are immediates (push constants), or for
//! browsers a uniform buffer in the binding after the last buffer.

use super::table_search;
use crate::ir::{
    Element, Expression, Kernel, Operand, Operator, Place, Space, Statement, Update, Value,
};
use crate::shuffle::CLUSTER;
use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};
use naga::{self as n, BinaryOperator as Op, Handle};
use std::collections::HashMap;
use std::num::NonZeroU32;

const NOWHERE: n::Span = n::Span::UNDEFINED;

/// naga turned a kernel down, which means that the tracer or this writer has a bug.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// The IR is not valid.
    #[error("naga found the kernel invalid")]
    Invalid(#[source] Box<ValidationError>),
    /// The IR has no SPIR-V form.
    #[error("naga could not write SPIR-V")]
    Spirv(#[from] n::back::spv::Error),
    /// The IR has no WGSL form.
    #[error("naga could not write WGSL")]
    Wgsl(#[from] n::back::wgsl::Error),
}

impl Kernel {
    /// The kernel as a naga module with one entry point.
    pub fn naga(&self) -> n::Module {
        self.module(ArgumentsIn::Immediates)
    }

    fn module(&self, arguments: ArgumentsIn) -> n::Module {
        let mut writer = Writer::new(self, arguments);
        writer.function.body = writer.block(|writer| writer.statements(&self.body));
        writer.module.entry_points.push(n::EntryPoint {
            name: self.name.into(),
            stage: n::ShaderStage::Compute,
            early_depth_test: None,
            workgroup_size: [self.worksize, 1, 1],
            workgroup_size_overrides: None,
            function: writer.function,
            mesh_info: None,
            task_payload: None,
            incoming_ray_payload: None,
        });
        writer.module
    }

    pub(super) fn validated(
        &self,
        arguments: ArgumentsIn,
    ) -> Result<(n::Module, ModuleInfo), WriteError> {
        let module = self.module(arguments);
        let info = Validator::new(
            ValidationFlags::all(),
            Capabilities::IMMEDIATES | Capabilities::SHADER_INT64 | Capabilities::SUBGROUP,
        )
        .validate(&module)
        .map_err(|error| WriteError::Invalid(Box::new(error.into_inner())))?;
        Ok((module, info))
    }
}

/// How the words of a launch reach the kernel.
#[derive(Clone, Copy)]
pub(super) enum ArgumentsIn {
    Immediates,
    Uniform,
}

type Node = Handle<n::Expression>;

/// The positions of the entry point's parameters. Only a kernel that shuffles has the last.
const THREAD: u32 = 0;
const GROUP: u32 = 1;
const SUBGROUP_THREAD: u32 = 2;

/// How a kernel reads one of its tables of constants.
#[derive(Clone, Copy)]
enum Table {
    /// It indexes a private array, to which this points.
    Array(Node),
    /// It calls a function that takes the index.
    Search(Handle<n::Function>),
}

#[derive(Default)]
struct Writer {
    module: n::Module,
    function: n::Function,
    /// The block that is being written.
    block: n::Block,
    /// Pointers to the kernel's arguments, arrays and variables.
    arguments: Option<Node>,
    arrays: Vec<Node>,
    variables: Vec<Node>,
    tables: Vec<Table>,
    values: HashMap<Value, Node>,
}

impl Writer {
    fn new(kernel: &Kernel, arguments: ArgumentsIn) -> Self {
        let mut writer = Self::default();
        writer.declare_parameters(kernel);
        writer.declare_arguments(kernel, arguments);
        let mut binding = 0;
        for array in &kernel.arrays {
            let (space, length, resource) = match array.space {
                Space::Workgroup { length } => (n::AddressSpace::WorkGroup, length, None),
                Space::Buffer => {
                    let access = n::StorageAccess::LOAD | n::StorageAccess::STORE;
                    let resource = n::ResourceBinding { group: 0, binding };
                    binding += 1;
                    (n::AddressSpace::Storage { access }, 0, Some(resource))
                }
            };
            let ty = writer.array_type(array.element, length);
            let pointer = writer.global(array.name, space, ty, resource, None);
            writer.arrays.push(pointer);
        }
        let declare = if kernel.searches_tables { Self::table_search } else { Self::table_array };
        writer.tables = kernel.tables.iter().map(|table| declare(&mut writer, table)).collect();
        writer.variables = (0..kernel.variables).map(|_| writer.local()).collect();
        writer
    }

    fn declare_parameters(&mut self, kernel: &Kernel) {
        let triple = n::TypeInner::Vector { size: n::VectorSize::Tri, scalar: n::Scalar::U32 };
        let word = self.element_type(Element::Word);
        let parameters = [
            ("thread", word, n::BuiltIn::LocalInvocationIndex),
            ("group", self.ty(None, triple), n::BuiltIn::WorkGroupId),
        ];
        let in_subgroup = ("subgroup_thread", word, n::BuiltIn::SubgroupInvocationId);
        let parameters = parameters.into_iter().chain(kernel.uses_shuffle().then_some(in_subgroup));
        self.function.arguments.extend(parameters.map(|(name, ty, builtin)| n::FunctionArgument {
            name: Some(name.into()),
            ty,
            binding: Some(n::Binding::BuiltIn(builtin)),
        }));
    }

    fn declare_arguments(&mut self, kernel: &Kernel, place: ArgumentsIn) {
        let names = &kernel.arguments;
        if names.is_empty() {
            return;
        }
        let ty = self.element_type(Element::Word);
        let members = (0..).zip(names).map(|(i, name)| n::StructMember {
            name: Some(format!("{name}_{i}")),
            ty,
            binding: None,
            offset: 4 * i,
        });
        let span = 4 * names.len() as u32;
        let ty =
            self.ty(Some("Arguments"), n::TypeInner::Struct { members: members.collect(), span });
        let (space, binding) = match place {
            ArgumentsIn::Immediates => (n::AddressSpace::Immediate, None),
            ArgumentsIn::Uniform => (
                n::AddressSpace::Uniform,
                Some(n::ResourceBinding { group: 0, binding: kernel.buffer_count() as u32 }),
            ),
        };
        self.arguments = Some(self.global("arguments", space, ty, binding, None));
    }

    fn table_search(&mut self, table: &[u32]) -> Table {
        let function = table_search::function(table, self.element_type(Element::Word));
        Table::Search(self.module.functions.append(function, NOWHERE))
    }

    /// The array is a private variable, because indexing a naga constant copies it at each use.
    fn table_array(&mut self, table: &[u32]) -> Table {
        let ty = self.array_type(Element::Word, table.len() as u32);
        let constants = &mut self.module.global_expressions;
        let literal =
            |&word| constants.append(n::Expression::Literal(n::Literal::U32(word)), NOWHERE);
        let components = table.iter().map(literal).collect();
        let init = constants.append(n::Expression::Compose { ty, components }, NOWHERE);
        Table::Array(self.global("table", n::AddressSpace::Private, ty, None, Some(init)))
    }

    fn lookup(&mut self, table: Table, index: Node) -> Node {
        match table {
            Table::Array(base) => {
                let pointer = self.node(n::Expression::Access { base, index });
                self.load(pointer)
            }
            Table::Search(function) => {
                let result = self.result(n::Expression::CallResult(function));
                self.push(n::Statement::Call {
                    function,
                    arguments: vec![index],
                    result: Some(result),
                });
                result
            }
        }
    }

    fn ty(&mut self, name: Option<&str>, inner: n::TypeInner) -> Handle<n::Type> {
        self.module.types.insert(n::Type { name: name.map(String::from), inner }, NOWHERE)
    }

    fn element_type(&mut self, element: Element) -> Handle<n::Type> {
        let scalar = n::Scalar::U32;
        let inner = match element {
            Element::Word => n::TypeInner::Scalar(scalar),
            Element::Atomic => n::TypeInner::Atomic(scalar),
            Element::Quad => n::TypeInner::Vector { size: n::VectorSize::Quad, scalar },
        };
        self.ty(None, inner)
    }

    /// A `length` of 0 leaves it to the buffer that is bound.
    fn array_type(&mut self, element: Element, length: u32) -> Handle<n::Type> {
        let base = self.element_type(element);
        let size = NonZeroU32::new(length).map_or(n::ArraySize::Dynamic, n::ArraySize::Constant);
        self.ty(None, n::TypeInner::Array { base, size, stride: 4 * element.words() })
    }

    fn global(
        &mut self,
        name: &str,
        space: n::AddressSpace,
        ty: Handle<n::Type>,
        binding: Option<n::ResourceBinding>,
        init: Option<Node>,
    ) -> Node {
        let (name, memory_decorations) = (Some(name.into()), n::MemoryDecorations::empty());
        let variable = n::GlobalVariable { name, space, binding, ty, init, memory_decorations };
        let variable = self.module.global_variables.append(variable, NOWHERE);
        self.node(n::Expression::GlobalVariable(variable))
    }

    fn local(&mut self) -> Node {
        let variable =
            n::LocalVariable { name: None, ty: self.element_type(Element::Word), init: None };
        let variable = self.function.local_variables.append(variable, NOWHERE);
        self.node(n::Expression::LocalVariable(variable))
    }

    /// Adds an expression, and evaluates it at this point of the block.
    fn node(&mut self, expression: n::Expression) -> Node {
        let evaluated_on_entry = expression.needs_pre_emit();
        let node = self.function.expressions.append(expression, NOWHERE);
        if !evaluated_on_entry {
            self.push(n::Statement::Emit(n::Range::new_from_bounds(node, node)));
        }
        node
    }

    /// Adds the result of the statement that comes next. That statement evaluates it.
    fn result(&mut self, expression: n::Expression) -> Node {
        self.function.expressions.append(expression, NOWHERE)
    }

    fn push(&mut self, statement: n::Statement) {
        self.block.push(statement, NOWHERE);
    }

    fn block(&mut self, write: impl FnOnce(&mut Self)) -> n::Block {
        let outer = std::mem::take(&mut self.block);
        write(self);
        std::mem::replace(&mut self.block, outer)
    }

    fn define(&mut self, value: Value, node: Node) {
        // Without names, the WGSL writer nests a whole chain into one expression and overflows
        // its stack.
        let expression = &self.function.expressions[node];
        let is_result = matches!(
            expression,
            n::Expression::CallResult(_) | n::Expression::SubgroupOperationResult { .. }
        );
        if !expression.needs_pre_emit() && !is_result {
            self.function.named_expressions.insert(node, format!("v{}x", value.0));
        }
        self.values.insert(value, node);
    }

    fn operand(&mut self, operand: Operand) -> Node {
        match operand {
            Operand::Lit(word) => self.node(n::Expression::Literal(n::Literal::U32(word))),
            Operand::Value(value) => self.values[&value],
        }
    }

    fn binary(&mut self, op: Op, left: Node, right: Node) -> Node {
        self.node(n::Expression::Binary { op, left, right })
    }

    fn with_constant(&mut self, op: Op, left: Node, constant: u32) -> Node {
        let right = self.operand(Operand::Lit(constant));
        self.binary(op, left, right)
    }

    fn load(&mut self, pointer: Node) -> Node {
        self.node(n::Expression::Load { pointer })
    }

    fn element(&mut self, Place { array, index, offset }: Place) -> Node {
        let index = match index {
            Operand::Lit(index) => self.operand(Operand::Lit(index + offset)),
            Operand::Value(index) if offset == 0 => self.values[&index],
            Operand::Value(index) => self.with_constant(Op::Add, self.values[&index], offset),
        };
        self.node(n::Expression::Access { base: self.arrays[array], index })
    }

    fn expression(&mut self, expression: Expression) -> Node {
        match expression {
            Expression::Argument(position) => {
                let base = self.arguments.expect("a kernel declares the arguments that it reads");
                let pointer =
                    self.node(n::Expression::AccessIndex { base, index: position as u32 });
                self.load(pointer)
            }
            Expression::Thread => self.node(n::Expression::FunctionArgument(THREAD)),
            Expression::Group => {
                let base = self.node(n::Expression::FunctionArgument(GROUP));
                self.node(n::Expression::AccessIndex { base, index: 0 })
            }
            Expression::Read(variable) => self.load(self.variables[variable.0]),
            Expression::Binary(operator, left, right) => {
                let (left, right) = (self.operand(left), self.operand(right));
                let op = match operator {
                    Operator::Add => Op::Add,
                    Operator::Subtract => Op::Subtract,
                    Operator::Multiply => Op::Multiply,
                    Operator::And => Op::And,
                    Operator::Xor => Op::ExclusiveOr,
                    Operator::Below => {
                        let condition = self.binary(Op::Less, left, right);
                        let [accept, reject] = [1, 0].map(|bit| self.operand(Operand::Lit(bit)));
                        return self.node(n::Expression::Select { condition, accept, reject });
                    }
                };
                self.binary(op, left, right)
            }
            // naga has no rotation. Drivers recognise this form of it.
            Expression::RotateLeft(value, bits) => {
                let high = self.with_constant(Op::ShiftLeft, self.values[&value], bits);
                let low = self.with_constant(Op::ShiftRight, self.values[&value], 32 - bits);
                self.binary(Op::InclusiveOr, high, low)
            }
            Expression::ShiftRight(value, bits) => {
                self.with_constant(Op::ShiftRight, self.values[&value], bits)
            }
            Expression::Divide(value, divisor) => {
                self.with_constant(Op::Divide, self.values[&value], divisor)
            }
            Expression::Choose { mask, ones, zeros } => {
                let [mask, ones, zeros] = [mask, ones, zeros].map(|operand| self.operand(operand));
                let differing = self.binary(Op::ExclusiveOr, ones, zeros);
                let flipped = self.binary(Op::And, mask, differing);
                self.binary(Op::ExclusiveOr, zeros, flipped)
            }
            Expression::Lookup { table, index } => {
                self.lookup(self.tables[table], self.values[&index])
            }
            Expression::Select { condition, if_set, otherwise } => {
                let [word, accept, reject] =
                    [condition, if_set, otherwise].map(|operand| self.operand(operand));
                let condition = self.with_constant(Op::NotEqual, word, 0);
                self.node(n::Expression::Select { condition, accept, reject })
            }
            Expression::Shuffle(word, from) => {
                let own = self.node(n::Expression::FunctionArgument(SUBGROUP_THREAD));
                let (first, from) =
                    (self.with_constant(Op::And, own, !(CLUSTER - 1)), self.operand(from));
                let thread = self.binary(Op::Add, first, from);
                self.gather(n::GatherMode::Shuffle(thread), word)
            }
            Expression::ShuffleXor(word, mask) => {
                let mask = self.operand(Operand::Lit(mask));
                self.gather(n::GatherMode::ShuffleXor(mask), word)
            }
        }
    }

    fn gather(&mut self, mode: n::GatherMode, word: Operand) -> Node {
        let (argument, ty) = (self.operand(word), self.element_type(Element::Word));
        let result = self.result(n::Expression::SubgroupOperationResult { ty });
        self.push(n::Statement::SubgroupGather { mode, argument, result });
        result
    }

    fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Let(value, expression) => {
                let node = self.expression(expression);
                self.define(value, node);
            }
            Statement::Assign(variable, operand) => {
                let value = self.operand(operand);
                self.push(n::Statement::Store { pointer: self.variables[variable.0], value });
            }
            Statement::Load(place, ref words) => {
                let pointer = self.element(place);
                let base = self.load(pointer);
                if let [word] = words[..] {
                    return self.define(word, base);
                }
                for (index, &word) in (0..).zip(words) {
                    let node = self.node(n::Expression::AccessIndex { base, index });
                    self.define(word, node);
                }
            }
            Statement::Store(place, ref words) => {
                let pointer = self.element(place);
                let components: Vec<_> = words.iter().map(|&word| self.operand(word)).collect();
                let value = if let [word] = components[..] {
                    word
                } else {
                    let ty = self.element_type(Element::Quad);
                    self.node(n::Expression::Compose { ty, components })
                };
                self.push(n::Statement::Store { pointer, value });
            }
            Statement::Atomic { update, place, operand, before } => {
                let (pointer, value) = (self.element(place), self.operand(operand));
                let fun = match update {
                    Update::Add => n::AtomicFunction::Add,
                    Update::Exchange => n::AtomicFunction::Exchange { compare: None },
                };
                let ty = self.element_type(Element::Word);
                let result = self.result(n::Expression::AtomicResult { ty, comparison: false });
                self.push(n::Statement::Atomic { pointer, fun, value, result: Some(result) });
                self.values.insert(before, result);
            }
            Statement::MulAdd { operands, low, high } => self.mul_add(operands, low, high),
            Statement::BreakUnless(condition) => {
                let word = self.operand(condition);
                let is_zero = self.with_constant(Op::Equal, word, 0);
                self.break_if(is_zero);
            }
            Statement::Loop { counter, from, to, ref body } => {
                self.counted_loop(counter, from, to, body)
            }
            Statement::When { condition, ref body } => {
                let word = self.operand(condition);
                let condition = self.with_constant(Op::NotEqual, word, 0);
                let accept = self.block(|writer| writer.statements(body));
                self.push(n::Statement::If { condition, accept, reject: n::Block::new() });
            }
            Statement::Barrier => self.push(n::Statement::ControlBarrier(n::Barrier::WORK_GROUP)),
            Statement::UniformLoad(place, value) => {
                let (pointer, ty) = (self.element(place), self.element_type(Element::Word));
                let result = self.result(n::Expression::WorkGroupUniformLoadResult { ty });
                self.push(n::Statement::WorkGroupUniformLoad { pointer, result });
                self.values.insert(value, result);
            }
        }
    }

    fn resized(&mut self, expr: Node, target: n::Scalar) -> Node {
        self.node(n::Expression::As { expr, target })
    }

    fn mul_add(&mut self, operands: [Operand; 4], low: Value, high: Value) {
        let [a, b, c, d] = operands.map(|operand| {
            let word = self.operand(operand);
            self.resized(word, n::Scalar::U64)
        });
        let product = self.binary(Op::Multiply, a, b);
        let sum = [c, d].into_iter().fold(product, |sum, term| self.binary(Op::Add, sum, term));
        let top = self.with_constant(Op::ShiftRight, sum, 32);
        for (value, wide) in [(low, sum), (high, top)] {
            let word = self.resized(wide, n::Scalar::U32);
            self.define(value, word);
        }
    }

    fn break_if(&mut self, condition: Node) {
        let accept = self.block(|writer| writer.push(n::Statement::Break));
        self.push(n::Statement::If { condition, accept, reject: n::Block::new() });
    }

    fn counted_loop(&mut self, counter: Value, from: Operand, to: Operand, body: &[Statement]) {
        let (pointer, from, to) = (self.local(), self.operand(from), self.operand(to));
        self.push(n::Statement::Store { pointer, value: from });
        let body = self.block(|writer| {
            let step = writer.load(pointer);
            writer.define(counter, step);
            let condition = writer.binary(Op::GreaterEqual, step, to);
            writer.break_if(condition);
            writer.statements(body);
            let value = writer.with_constant(Op::Add, step, 1);
            writer.push(n::Statement::Store { pointer, value });
        });
        self.push(n::Statement::Loop { body, continuing: n::Block::new(), break_if: None });
    }
}
